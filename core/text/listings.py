"""Values that stand apart from their labels: a Markdown table's cells, and an array's items."""

import re
from collections.abc import Iterator
from typing import TypeAlias

Labelled: TypeAlias = tuple[bytes, int, int]
"""A label, and where a value that it names starts and ends."""

# A line break may be escaped, as in a tool's JSON.
_CELL = re.compile(rb"\|((?:[^|\n\\]|\\[^n\n])*+)(?=\|)|\n|\\n")
_DRESSING = b" \t*`\"'"
_ITEM = re.compile(rb"""\\?["']([^"'\\\n]++)\\?["']""")


def cells(data: bytes) -> Iterator[Labelled]:
    """Each cell, once under its column's heading and once under the cell before it."""
    headings: list[bytes] = []
    row: list[bytes] = []
    for cell in _CELL.finditer(data):
        if cell[1] is None:
            headings, row = (headings or row) if row else [], []
            continue
        value = cell[1].strip(_DRESSING)
        start = cell.end() - len(cell[1].lstrip(_DRESSING))
        for label in (*headings[len(row) : len(row) + 1], *row[-1:]):
            yield label, start, start + len(value)
        row.append(value)


def items(data: bytes, label: bytes, start: int, end: int) -> Iterator[Labelled]:
    """The quoted strings in this stretch."""
    return ((label, *item.span(1)) for item in _ITEM.finditer(data, start, end))
