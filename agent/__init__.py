"""The service: scores a feed and writes alerts."""
