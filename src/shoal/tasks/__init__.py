"""What is to be predicted: the coding of targets, the default loss, answers and scores."""
