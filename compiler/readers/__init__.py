"""From a user's file to an ontology.

A container (delimited text, a workbook, JSON, YAML) yields a table, lines or nested
values. A shape (links, ranks, paths, an outline, nesting) turns those into nodes.
"""

from .lists import read_list
from .sources import read
from .table import Table, read_table

__all__ = ["Table", "read", "read_list", "read_table"]
