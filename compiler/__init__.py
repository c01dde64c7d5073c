"""Learns a model from normal behaviour."""
