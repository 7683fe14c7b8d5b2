"""What happened over a period, from the database alone."""
