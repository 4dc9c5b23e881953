"""Whether the releases that we aim at get to a piece of code."""
