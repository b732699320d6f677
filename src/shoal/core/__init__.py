"""What every family stands on: networks, losses, the objective and their support."""
