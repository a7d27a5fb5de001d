"""What only the two papers need: recipes, attention, levels, attributes, degrading."""
