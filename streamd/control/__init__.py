"""What people and monitoring talk to: HTTP routes, status and metrics."""
