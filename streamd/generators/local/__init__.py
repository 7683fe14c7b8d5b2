"""Generators that run a model in a child process: `python`, `diffusers` and `vllm-omni-local`."""
