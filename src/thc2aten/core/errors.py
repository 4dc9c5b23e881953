"""The one exception that reaches users."""


class Thc2atenError(Exception):
    """A wrong call or unusable input. The message names the file and the cause; the exit status is 2."""


class Unreadable(Exception):
    """A file is passed over. The message completes a sentence about it."""
