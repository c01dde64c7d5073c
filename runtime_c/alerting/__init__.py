"""From evidence to alerts. See docs/alerting.md."""
