"""The back end that sends jobs to a daemon."""
