"""Telling people: lasting problems become alerts, and each alert goes out on every route."""
