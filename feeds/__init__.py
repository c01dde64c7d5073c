"""Any input to batches of frames."""
