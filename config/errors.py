"""The error that every package raises for bad input."""


class InputError(Exception):
    """Something the user gave cannot be used. The message is one line: the cause, then the remedy."""
