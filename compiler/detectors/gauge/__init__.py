"""A table's numbers, held against each other. See docs/method.md."""
