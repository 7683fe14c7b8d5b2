class BadFootage(Exception):
    """The footage is at fault, not streamd. The message gives the cause."""


class Cancelled(BadFootage):
    """The operator has stopped the preparing of the footage."""


class ReadFailed(BadFootage):
    """The system could not read the footage. Nothing is known against it, and a later read may work."""

    @classmethod
    def of(cls, error: OSError) -> "ReadFailed":
        return cls(f"it cannot be read: {error.strerror or error}")


class OtherLength(Exception):
    """A clip that was still arriving is not as long as was expected. It must be prepared again, once it is whole."""
