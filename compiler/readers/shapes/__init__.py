"""The ways in which a table can hold a hierarchy. Each proposes, or declines."""
