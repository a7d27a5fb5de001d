"""The one error that a user's mistake raises."""

from .messages import for_reader


class HiergenError(Exception):
    """A fault in the input. The message names the file, the line and the remedy."""

    def __str__(self) -> str:
        return for_reader(super().__str__())
