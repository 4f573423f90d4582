"""Moves the rows of the caller's data, by the library or by their own, on all cores."""
