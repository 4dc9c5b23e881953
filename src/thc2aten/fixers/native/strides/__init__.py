"""Tensors that a kernel takes for contiguous."""
