"""The decisions, behind `ChannelCore`. They are given the time and do no I/O, so they also run in simulation."""
