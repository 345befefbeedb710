"""What is done to training rows to get predictions."""
