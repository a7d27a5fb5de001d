"""Score a run on labelled rows, for a terminal, a script or a report."""
