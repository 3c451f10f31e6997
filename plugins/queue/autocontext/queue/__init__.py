"""A durable queue."""
