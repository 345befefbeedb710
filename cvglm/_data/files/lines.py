"""A line of a text table read as its header, and how the lines below then fall into fields."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from cvglm._data.files.request import Wanted, name_key

SPACES = r"\s+"
WIDE_SPACES = r"\s{2,}"  # for a table lined up by eye, whose values have single spaces in them
NUMBER_OR_DATE = re.compile(r"[-+.]?\d[-+\d.,:/eE ]*")


@dataclass(frozen=True)
class Header:
    names: list[str]  # with "" for a column that has no name
    sep: str
    line: str  # empty if the user gave the names
    first_row: int  # the place of the line below it, counting from 0
    lines_below: list[str]  # the first few that are not blank

    @cached_property
    def rows(self) -> list[list[str]]:
        return [row for row in split(self.lines_below, self.sep) if any(row)]

    @property
    def n_columns(self) -> int:
        return filled_width(self.names)

    @property
    def is_spaced(self) -> bool:
        return self.sep in (SPACES, WIDE_SPACES)

    @property
    def joins_columns(self) -> bool:
        """Whether two columns with one space between them were taken for one."""
        if self.sep != WIDE_SPACES:
            return False
        lines = [line.rstrip() for line in (self.line, *self.lines_below)]
        if len(set(map(len, lines))) == 1:  # printed by a program, so columns end together
            ends = [[gap.start() for gap in re.finditer(r"(?<=\S)\s\s", line)] for line in lines]
            if any(row_ends[self.has_row_names :] != ends[0] for row_ends in ends[1:]):
                return True
        names = ["", *self.names] if self.has_row_names else self.names
        columns = zip(names, *self.rows, strict=False)
        return any(all(" " in field for field in column) for column in columns)

    @cached_property
    def has_row_names(self) -> bool:
        """R's ``write.table`` starts each row with its name, and gives that column no heading."""
        rows = self.rows
        if self.n_columns < 2 or not rows or not self.line:
            return False
        if self.is_spaced and "  " in self.line.rstrip():
            # In a table that is lined up, row names stand left of the first heading. A count of
            # fields would mislead, since a name or a value may have a space in it.
            indent = len(self.line) - len(self.line.lstrip())
            return all(re.match(r"\S", line) for line in self.lines_below) and all(
                len(row[0]) < indent for row in rows
            )
        if any(re.match(r"\s*-?\d+\.\d+\b", line) for line in self.lines_below):
            return False  # that is a measurement, so a further field is a mistake
        # A further field that is always empty is only what follows a trailing separator.
        is_longer = min(map(len, rows)) > len(self.names)
        return is_longer and max(map(filled_width, rows)) == self.n_columns + 1

    def fits_its_rows(self) -> bool:
        rows, n_fields = self.rows, self.n_columns + self.has_row_names
        if self.n_columns < 2 or not rows:
            return False
        if self.is_spaced:
            return all(len(row) == n_fields for row in rows)
        return 2 * sum(filled_width(row) <= n_fields <= len(row) for row in rows) > len(rows)

    def names_found(self, wanted: Wanted) -> tuple[int, int]:
        """How many of the response's names it has, and how many of all the names in use."""
        keys = set(map(heading_key, self.names))
        return len(keys & wanted.response), len(keys & wanted.named)


def heading_key(field: str) -> str | None:
    """R would name a column ``1`` as ``X1``, but a 1 is no sign that its line is the header."""
    return None if NUMBER_OR_DATE.fullmatch(field) else name_key(field)


def split(lines: Iterable[str], sep: str) -> Iterator[list[str]]:
    """The fields of each line."""
    if sep == SPACES:
        lines, sep = (line.strip().replace("\t", " ") for line in lines), " "
    elif sep == WIDE_SPACES:
        lines, sep = map(with_tabs, lines), "\t"
    for row in csv.reader(lines, delimiter=sep, skipinitialspace=True):
        yield [field.strip() for field in row]


def with_tabs(text: str) -> str:
    """Text whose fields are set apart by wide spaces, with a tab in place of each."""
    return re.sub(r"[ \t]{2,}", "\t", re.sub(r"(?m)^[ \t]+|[ \t\r]+$", "", text))


def filled_width(fields: list[str]) -> int:
    """The number of fields, leaving out the empty ones at the end."""
    return max((place + 1 for place, field in enumerate(fields) if field), default=0)
