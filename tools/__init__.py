"""Programs for those who work on streamd. They are not installed with it."""
