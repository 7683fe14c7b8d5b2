"""Why the channel is short of footage, and what operators and viewers are told of that."""
