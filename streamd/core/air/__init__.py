"""What airs next: the buffer, the director and the timeline."""
