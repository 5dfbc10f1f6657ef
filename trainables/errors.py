"""The error for input that the user can fix."""


class InputError(ValueError):
    """Bad input. The message names the file, key or class at fault, and the fix.

    Commands print it without a traceback and exit with code 2.
    """
