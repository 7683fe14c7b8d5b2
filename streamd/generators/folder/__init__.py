"""The `folder` generator: video files that something else has made."""
