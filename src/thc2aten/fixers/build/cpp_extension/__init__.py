"""The rules for the functions of torch.utils.cpp_extension whose arguments changed."""
