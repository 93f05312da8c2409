"""The HTTP API, the journal and background work."""
