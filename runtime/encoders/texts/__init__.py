"""Texts -> features, through any sentence-transformers model."""
