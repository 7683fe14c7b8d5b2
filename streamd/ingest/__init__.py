"""Each way that a clip enters the buffer: a job, a clip that is still being encoded, filler, and re-encoding."""
