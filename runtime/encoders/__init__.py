"""From rows to features. Past here, nothing knows what kind of row it was."""
