"""Frames to symbols, scores, decisions and reasons."""
