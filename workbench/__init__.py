"""The `anrad` command: one file for each of its commands."""
