class BadFootage(Exception):
    """The footage is at fault, not streamd. The message gives the cause."""


class Cancelled(BadFootage):
    """The operator has stopped the preparing of the footage."""


class ReadFailed(BadFootage):
    """The system could not read the footage. Nothing is known against it, and a later read may work."""

    @classmethod
    def of(cls, error: OSError) -> "ReadFailed":
        return cls(f"it cannot be read: {error.strerror or error}")
