"""Rows that do not fit in memory, or lie on a cluster."""
