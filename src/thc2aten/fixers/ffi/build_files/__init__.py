"""What the port does to the shell scripts and Makefiles that compiled its kernels."""
