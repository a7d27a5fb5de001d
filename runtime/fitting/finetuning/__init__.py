"""Train the backbone too, starting from a fitted head."""
