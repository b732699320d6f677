"""Trainers, the loop that runs them, and what is built on many runs: folds, committees, intervals."""
