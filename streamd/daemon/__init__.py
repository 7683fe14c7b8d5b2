"""Building the parts, restoring their state, and running them."""
