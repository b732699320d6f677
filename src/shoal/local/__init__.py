"""Networks whose units each answer for one neighbourhood of the inputs."""
