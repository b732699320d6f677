"""Finding a network's size."""
