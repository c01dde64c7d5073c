"""The self-structured confabulation network. See docs/method.md."""
