"""The service's life: installing, checking and reporting its health."""
