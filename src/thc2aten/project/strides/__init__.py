"""Which tensors reach a kernel with strides that it does not expect."""
