"""Reports of vehicles' positions."""
