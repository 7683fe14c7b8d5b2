"""The air loop: commits one GOP at a time and feeds it to the outputs."""
