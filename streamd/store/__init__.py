"""The state directory: the database and the clip files."""
