"""The columns and metadata of many sources, as those of one table."""
