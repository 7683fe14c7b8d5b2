"""The status, metrics, the event log and alerts. Nothing here changes the channel."""
