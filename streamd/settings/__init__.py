"""The typed settings: loading them, explaining mistakes, the lists and secrets they name, and live changes."""
