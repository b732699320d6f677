"""Shoal's benchmarks. `python -m benchmarks --help` lists the cases."""
