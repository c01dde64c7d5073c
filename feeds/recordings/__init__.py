"""The files that `anrad-agent record` writes."""
