"""Recall on the local GPU, behind the interface of the C runtime. See docs/gpu.md."""
