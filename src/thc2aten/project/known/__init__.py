"""What is known of torch, CUDA and the standard library, whatever the project."""
