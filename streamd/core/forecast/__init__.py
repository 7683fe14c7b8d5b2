"""What to expect: the supply, the fresh share and the buffer target."""
