"""What the callers' data and the back ends both use."""
