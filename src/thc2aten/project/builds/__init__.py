"""The project's extensions: what declares each, what it compiles, and how it is built."""
