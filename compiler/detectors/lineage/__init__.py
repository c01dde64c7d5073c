"""Which program starts which. See docs/effects.md."""
