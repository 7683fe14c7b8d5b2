"""Frames and files to encoded GOPs, in worker processes, ahead of air."""
