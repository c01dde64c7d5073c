"""Records, the log and syslog."""
