"""Hand patches that circulate in forums, compile, and do harm."""
