"""Frames of a CAN bus."""
