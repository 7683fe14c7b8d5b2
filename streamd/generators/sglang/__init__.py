"""The `sglang` generator: the video routes of SGLang Diffusion."""
