"""What to generate, on which generator, and what to do when it fails."""
