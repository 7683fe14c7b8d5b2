"""Generators, and the pool that runs the scheduler's jobs on them."""
