"""The classifiers that the default ensemble adds up."""
