"""Putting rows in order, in memory or through a spill."""
