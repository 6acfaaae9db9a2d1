"""The one exception that blames the input rather than the program."""


class InputError(ValueError):
    """A frame, file or parameter that cannot be used. The message is written for the user."""
