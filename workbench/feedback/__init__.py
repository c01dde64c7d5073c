"""What evidence, accept, confirm and refine share."""
