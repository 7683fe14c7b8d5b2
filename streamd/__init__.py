"""streamd turns generated video clips into a live channel. Only the names in `__all__` are public."""

from streamd.api import Request, Video

__version__ = "0.3.0"
__all__ = ["Request", "Video", "__version__"]
