"""Clips between preparing and the buffer."""
