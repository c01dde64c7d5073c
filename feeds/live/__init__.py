"""Live feeds of rows, and the transports that bring them."""
