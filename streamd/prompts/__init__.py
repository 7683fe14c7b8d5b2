"""Where prompts come from: the ambient list, intake and screening."""
