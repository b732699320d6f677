"""From typed columns and a formula to a model's inputs and targets."""
