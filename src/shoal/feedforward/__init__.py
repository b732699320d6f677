"""Feedforward networks and their estimators."""
