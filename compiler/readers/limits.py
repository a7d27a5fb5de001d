"""Bounds on input, far above real files, so that a bad one is refused quickly."""

from ..errors import HiergenError

FILE_BYTES = 4 << 30
"""The largest file, once unpacked."""

EXPANSION = 100
"""How many times larger than itself a file may become, by packing or by aliases."""

FREE_BYTES = 32 << 20
"""Up to this size, any expansion is allowed."""

FREE_VALUES = 1_000_000
"""Up to this many values, any use of YAML aliases is allowed."""

DEPTH = 10_000
"""Levels of nesting, in a document or a path."""

YAML_DEPTH = 500
"""Levels of nesting in YAML, whose parser slows with depth and stops at 1,000."""

RDF_DEPTH = 200
"""Levels of nesting in JSON-LD and of quoted statements, where parsers recurse."""

COLUMNS = 16_384
"""The width of a table, which is also that of a spreadsheet."""

FREE_CELLS = 5_000_000
"""Up to this many cells, a table may be almost wholly empty."""


def unpacked_bytes(packed_bytes: int) -> int:
    """The most that a file of this size may unpack to."""
    return min(FILE_BYTES, max(FREE_BYTES, EXPANSION * packed_bytes))


def too_large(source: str, limit: int, remedy: str) -> HiergenError:
    return HiergenError(
        f"{source}: it unpacks to more than the limit of {limit >> 20} MiB. "
        f"If you trust it, {remedy}."
    )


def too_deep(source: str, line: int | None = None, limit: int = DEPTH) -> HiergenError:
    return HiergenError(
        f"{source}{f':{line}' if line else ''}: the nesting is deeper than the limit "
        f"of {limit:,} levels. Write a hierarchy so deep as a list of edges."
    )
