"""Sizing a channel before it airs: the simulation behind `streamd plan`, and the probe."""
