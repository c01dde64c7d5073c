"""What is usual at a place, or for an id. See docs/method.md."""
