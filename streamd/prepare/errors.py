class BadFootage(Exception):
    """The footage is at fault, not streamd. The message gives the cause."""
