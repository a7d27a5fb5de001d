"""Fit a head to features."""
