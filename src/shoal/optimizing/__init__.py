"""Choosing inputs: the best settings, and the next runs."""
