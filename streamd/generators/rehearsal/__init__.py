"""The `rehearsal` generator: drawn footage with an H3 server's timing, for trying streamd without a GPU."""
