"""The settings of each kind of generator."""
