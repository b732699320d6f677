"""Errors, parameter checks and the tables of names, which every package uses."""
