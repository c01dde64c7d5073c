"""Which program starts which. See docs/lineage.md."""
