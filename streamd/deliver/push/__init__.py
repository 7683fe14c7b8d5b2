"""RTMP and RTMPS push without re-encoding, each target in a process that can be killed."""
