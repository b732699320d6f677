"""Kernel networks, whose units are a Gaussian process's covariance about each centre."""
