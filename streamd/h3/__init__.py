"""What is particular to the model: its rules, its published timings and its prompt format."""
