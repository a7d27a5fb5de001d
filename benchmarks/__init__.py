"""Speed and accuracy, measured beside the alternatives."""
