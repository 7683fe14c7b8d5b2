"""Plain values that core and the rest of the daemon share."""
