"""What to expect and whom to tell: the forecast, the target, alarms and advice."""
