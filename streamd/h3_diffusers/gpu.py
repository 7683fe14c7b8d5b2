"""Finds the GPU. It imports only torch, so a machine without one is told so before anything else can fail."""

import os

import torch

from streamd.h3_diffusers.errors import CannotLoad


def select_gpu(device: str) -> None:
    # Jobs of several sizes would otherwise leave the little memory that is spare in fragments.
    os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    if not torch.version.cuda:
        raise CannotLoad(f"torch {torch.__version__} is built without CUDA, so it finds no GPU; install a CUDA build")
    if not (count := torch.cuda.device_count()):
        check = "check that nvidia-smi works for streamd's user, and that its container or unit lets it use the GPU"
        raise CannotLoad(f"torch finds no GPU; {check}")
    if (index := torch.device(device).index or 0) >= count:
        raise CannotLoad(f'there is no GPU {index}; set device to at most "cuda:{count - 1}"')
    torch.cuda.set_device(index)
