"""One module per command: arguments and exit status only. Heavy imports stay inside functions."""
