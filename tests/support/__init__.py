"""What the tests share: generated models and data, plain references, and the real commands."""
