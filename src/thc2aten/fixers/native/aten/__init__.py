"""What changed in ATen: check macros, type objects, data pointers and operators."""
