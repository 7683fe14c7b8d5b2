"""The `comfyui` generator: an exported workflow, queued on a ComfyUI server."""
