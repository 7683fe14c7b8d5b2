"""The `vllm-omni` generator: a vLLM-Omni server's asynchronous video routes."""
