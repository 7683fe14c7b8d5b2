"""The table of clips, their blocks and their budgets."""
