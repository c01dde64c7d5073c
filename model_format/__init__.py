"""What a model is, the frames that it reads, and its file."""
