"""MiniMax-H3 through diffusers, as a generator's function. Of streamd it uses only the public `Request` and `Video`."""
