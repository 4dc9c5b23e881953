"""Migrate old PyTorch C++/CUDA extensions to today's torch."""

__version__ = "0.1.0"
