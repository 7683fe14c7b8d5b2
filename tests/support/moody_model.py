"""A model that goes wrong for the rest of its process's life, once a file named `fault` says how."""

import time
from pathlib import Path

import numpy as np

fault = None


def make(request):
    global fault
    if (note := Path(request.options["folder"], "fault")).exists():
        fault = note.read_text()
        note.unlink()
    time.sleep(1e6 if fault == "hang" else request.options["seconds"])
    if fault == "poison":
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    if fault == "leak":
        raise MemoryError
    frames = np.zeros((request.frames, request.height, request.width, 3), np.uint8)
    for number, frame in enumerate(() if fault == "duds" else frames):
        frame[:] = 200, 40, request.seed % 200
        frame[:, number * 4 % request.width :][:, :8] = 255
    return frames
