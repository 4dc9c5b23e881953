"""The commands that build a project today, by its own route. `migrate` prints them and `verify` runs them."""
