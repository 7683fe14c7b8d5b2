"""The channel's format, GOPs, footage, H.264 framing, demuxing and fonts."""
