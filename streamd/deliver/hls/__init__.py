"""Low-Latency HLS from memory."""
