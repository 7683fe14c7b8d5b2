"""What generators cost, and how the budget is shared out."""
