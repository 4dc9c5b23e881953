"""What `verify`, `doctor` and `--clang` share: the chosen Python, its compilers, and what they print."""
