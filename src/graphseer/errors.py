"""The one exception that users are meant to see."""


class InputError(ValueError):
    """Something the user gave can't be used. The message says where, what and how to proceed."""
