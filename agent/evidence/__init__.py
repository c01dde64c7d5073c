"""Frames that are kept beside the log."""
