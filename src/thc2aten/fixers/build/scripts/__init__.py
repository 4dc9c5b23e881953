"""What the rules for Python scripts share: their flags as words, and who else reads those."""
