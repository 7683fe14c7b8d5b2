"""What airs next: the director, pacing, the show on air and the timeline."""
