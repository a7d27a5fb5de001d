"""From a user's file to an ontology.

A container makes a table of the file, whether that is delimited text, a workbook, an
outline or a nested document. Each shape then proposes a layout of its columns, with the
evidence for it, or declines. The one best reading is built, and of several the user is
asked. Formats that have a syntax or a signature of their own are read directly.
"""

from .containers.table import Table, read_table
from .lists import read_list
from .sources import read

__all__ = ["Table", "read", "read_list", "read_table"]
