"""What anrad evaluate counts."""
