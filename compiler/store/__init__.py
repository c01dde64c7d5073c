"""The training input, read once and kept on disk."""
