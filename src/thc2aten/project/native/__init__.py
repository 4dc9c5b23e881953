"""What native code means: types, instantiation, and what includes and macros bring."""
