"""The one error that a user's mistake raises."""


class HiergenError(Exception):
    """A fault in the input. The message names the file, the place and the remedy."""
