"""The rules for what a Python script gives the compiler and the linker: flags, folders and libraries."""
