"""Train, evaluate and deploy generated heads."""
