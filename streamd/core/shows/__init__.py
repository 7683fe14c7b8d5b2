"""Which show is on, and the scenes that are being made for each."""
