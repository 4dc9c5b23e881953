"""The rule stale-path: folders that are named after an old Python or an old CUDA toolkit."""
