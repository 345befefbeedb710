"""Finds the header, which is the line that names the response, and with it the separator.

pandas' own search for a separator (``sep=None``) knows nothing of the names. It splits
``response|dose|sex`` at the letter s, and ``mpg;weight, kg`` at the comma.
"""

import csv
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from cvglm._data.files.request import FileOptions, Wanted, name_key
from cvglm.exceptions import CVGLMError

SPACES = r"\s+"
WIDE_SPACES = r"\s{2,}"  # for a table lined up by eye, whose values have single spaces in them
_SEPARATORS = (",", ";", "\t", "|", SPACES, WIDE_SPACES)

SEARCHED_LINES = 1000
_ROWS_COMPARED = 10  # enough to tell a header, which rows follow, from a title, which they do not
_NUMBER_OR_DATE = re.compile(r"[-+.]?\d[-+\d.,:/eE ]*")


@dataclass(frozen=True)
class Header:
    """A line read as the header, with one separator."""

    names: list[str]  # with "" for a column that has no name
    sep: str
    line: str
    first_row: int  # the place of the line below it, counting from 0
    lines_below: list[str]  # the first few that are not blank

    @cached_property
    def rows(self) -> list[list[str]]:
        return [row for row in split(self.lines_below, self.sep) if any(row)]

    @property
    def n_columns(self) -> int:
        return filled_width(self.names)

    @property
    def has_row_names(self) -> bool:
        """R's ``write.table`` starts each row with its name, and gives that column no heading."""
        rows = self.rows
        if self.n_columns < 2 or not rows or min(map(len, rows)) <= len(self.names):
            return False
        if max(map(filled_width, rows)) != self.n_columns + 1:
            return False  # the further field is only what follows a trailing separator
        if any(re.match(r"\s*-?\d+\.\d+\b", line) for line in self.lines_below):
            return False  # that is a measurement, so the further field is a mistake
        if self.sep in (SPACES, WIDE_SPACES) and re.search(r"^\s|\s\s", self.line):
            # In a table that is lined up, row names stand left of the first heading. Otherwise
            # the further field comes from a value with a space in it.
            indent = len(self.line) - len(self.line.lstrip())
            return all(len(row[0]) <= indent for row in rows) and not any(
                line[:indent].isspace() for line in self.lines_below
            )
        return True

    def fits_its_rows(self) -> bool:
        rows = self.rows
        if self.n_columns < 2 or not rows:
            return False
        if self.has_row_names:
            return True
        if self.sep in (SPACES, WIDE_SPACES):
            return all(len(row) == self.n_columns for row in rows)
        return 2 * sum(filled_width(row) <= self.n_columns <= len(row) for row in rows) > len(rows)

    def names_found(self, wanted: Wanted) -> tuple[int, int]:
        """How many of the response's names it has, and how many of all the names in use."""
        keys = set(map(name_key, self.names))
        return len(keys & wanted.response), len(keys & wanted.named)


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


def find_header(lines: list[str], options: FileOptions, wanted: Wanted) -> Header:
    places = [p for p in range(options.skip_rows, len(lines)) if lines[p].strip()]
    if not places:
        raise CVGLMError(
            f"Cannot read {options.title}: there is no table in its first "
            f"{options.skip_rows + SEARCHED_LINES:,} lines. Check the file and --skip-rows."
        )
    separators = _SEPARATORS if options.sep is None else (options.sep,)

    def below(place: int) -> list[str]:
        return [lines[p] for p in places[bisect_left(places, place) :][:_ROWS_COMPARED]]

    if options.names is not None:
        given = [Header(options.names, sep, "", places[0], below(places[0])) for sep in separators]
        return max(given, key=Header.fits_its_rows)

    def reading(place: int, sep: str) -> Header:
        ends = range(place + 1, min(place + _ROWS_COMPARED, len(lines)) + 1)
        # A quoted name may hold a line break, and then the header ends where the quotes close.
        end = next((e for e in ends if "".join(lines[place:e]).count('"') % 2 == 0), place + 1)
        line = " ".join(lines[place:end])
        names = next(split([unicodedata.normalize("NFC", line)], sep))
        return Header(names, sep, line, end, below(end))

    # Only a line's first appearance counts, as files that were joined repeat their header.
    firsts = sorted({lines[place]: place for place in reversed(places)}.values())
    words = [max(key.split("."), key=len) for key in wanted.response]
    folded = ((p, unicodedata.normalize("NFC", lines[p]).casefold()) for p in firsts)
    mentions = [place for place, line in folded if any(word in line for word in words)]
    # The first lines are always tried, so that a misspelt response is reported as just that.
    tried = sorted({*firsts[:_ROWS_COMPARED], *mentions[: 5 * _ROWS_COMPARED]})
    readings = (
        max(
            (reading(place, sep) for sep in separators),
            key=lambda header: (header.fits_its_rows(), *header.names_found(wanted)),
        )
        for place in tried
    )
    return max(readings, key=lambda header: _merit(header, options, wanted))


def _merit(header: Header, options: FileOptions, wanted: Wanted) -> tuple[int, ...]:
    """Ranks readings, since a title or a row of data can mention the response too."""

    def has_values(fields: list[str]) -> bool:
        return any(_NUMBER_OR_DATE.fullmatch(f) or f in marks for f in fields)

    marks = set(options.missing_marks) - {""}
    rows = header.rows
    # A title can happen to fit the rows. Then the true header is the first of those rows.
    is_above_header = (
        len(rows) > 1
        and any(name_key(field) in wanted.response for field in rows[0])
        and filled_width(rows[0]) >= header.n_columns
        and not has_values(rows[0])
        and all(map(has_values, rows[1:]))
    )
    n_response, n_named = header.names_found(wanted)
    is_words, fits = not has_values(header.names), header.fits_its_rows()
    return n_response, n_named, is_words and (fits or n_named > 0), fits, not is_above_header


def check_names(header: Header, options: FileOptions, wanted: Wanted) -> None:
    """Says what to pass if the best line found is plainly no header."""
    if options.names is not None or any(header.names_found(wanted)):
        return
    if "\0" in header.line:
        raise encoding_error(options)
    if any(map(_NUMBER_OR_DATE.fullmatch, header.names)) or header.n_columns < 2:
        raise CVGLMError(
            f"No line of {options.title} names the formula's columns. If it has no header, pass "
            "the names in order, as in --names y,x1,x2. Otherwise check the formula and --sep."
        )


def encoding_error(options: FileOptions) -> CVGLMError:
    return CVGLMError(
        f"{options.title} is not {options.encoding} text. Pass its encoding, such as "
        "--encoding cp1252 or --encoding utf-16."
    )
