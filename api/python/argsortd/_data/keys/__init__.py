"""Turns a library's values into columns that a back end orders as that library would."""
