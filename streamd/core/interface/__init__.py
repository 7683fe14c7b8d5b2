"""The commands and queries of `ChannelCore` that are not about the air, by subject. They keep no state."""
