"""WebRTC by WHEP, from the H.264 in the buffer and one shared Opus stream. Sessions live in child processes."""
