"""Ports what predates torch 1.0: torch.utils.ffi extensions and the Python around them."""
