"""The generators: the health and the speed of each, and their jobs."""
