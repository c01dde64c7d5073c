"""From evidence to alerts. See docs/method.md."""
