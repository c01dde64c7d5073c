"""One calibration for everything that can alert. See docs/alerting.md."""
