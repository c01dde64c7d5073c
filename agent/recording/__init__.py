"""anrad-agent record."""
