"""anrad report."""
