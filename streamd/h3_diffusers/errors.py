class CannotLoad(Exception):
    """The message gives the cause and the fix."""
