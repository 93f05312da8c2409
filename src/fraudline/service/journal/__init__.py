"""The durable record of everything that the service did. All of its SQL is in this package."""
