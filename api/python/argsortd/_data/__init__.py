"""The caller's data: its keys on the way to a back end, and its own kind of result."""
