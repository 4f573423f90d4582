"""Requests whose bodies and replies lie in memory that is shared with the daemon."""
