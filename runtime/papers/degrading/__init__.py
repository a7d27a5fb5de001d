"""Build the second paper's data: distorted photos with model-labelled levels."""
