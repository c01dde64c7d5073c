"""The self-structured confabulation network. See docs/confabulation.md."""
