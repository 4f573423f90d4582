"""Keys as the bodies of requests, and replies as answers."""
