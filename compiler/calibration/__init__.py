"""One calibration for everything that can alert. See docs/method.md."""
