"""Which jobs start now: requested prompts first, and then each show's ambient clips."""
