"""The copy, the environment and the processes that a run works in."""
