"""Requested prompts: their states, their queue, bans and latency."""
