"""From a learner to a fitted model: the race, stacking and the committee."""
