"""Requests over pooled HTTP connections."""
