"""The `fal` generator: H3 through the queue API of fal."""
