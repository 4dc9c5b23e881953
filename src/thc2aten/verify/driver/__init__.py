"""Runs inside the interpreter of `--python`, where thc2aten is not installed and may be older than 3.10.

So these modules import only each other (relatively), the standard library, setuptools and torch.
"""
