"""The `anrad` command: score, inspect and demo."""
