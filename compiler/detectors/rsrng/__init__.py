"""RSRNG-DA, on each process's mix of calls. See docs/method.md."""
