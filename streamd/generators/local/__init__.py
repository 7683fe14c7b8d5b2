"""Generators that run a model in a child process: `python` and `vllm-omni-local`."""
