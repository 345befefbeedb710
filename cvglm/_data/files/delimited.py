"""Reads the rows of a text table, and makes sure that each value is under its own heading."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from cvglm._common.wording import counted, plural, warn
from cvglm._data.files.header import (
    SEARCHED_LINES,
    SPACES,
    WIDE_SPACES,
    Header,
    check_names,
    filled_width,
    find_header,
    split,
    with_tabs,
)
from cvglm._data.files.request import FileOptions, Wanted, name_key
from cvglm.exceptions import CVGLMError

_LARGEST_EXACT_INTEGER = 2.0**53  # beyond this, different ids can round to one float
_ROWS_CHECKED = 100  # enough to see how a file spells its numbers
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,(?:\d\d?|\d{4,})|-?0,\d+")
_POINT_OR_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def header_of(content: bytes, options: FileOptions, wanted: Wanted) -> Header:
    """``content`` is UTF-8 with Unix line ends, here and below."""
    top = islice(io.BytesIO(content), options.skip_rows + SEARCHED_LINES)
    return find_header([line.decode().rstrip("\n") for line in top], options, wanted)


def read_delimited(content: bytes, options: FileOptions, wanted: Wanted) -> pd.DataFrame:
    """The named columns, each as numbers, logicals or text that is still to be interpreted."""
    header = header_of(content, options, wanted)
    check_names(header, options, wanted)
    body = _Body(content, header, options)
    names = dict(enumerate(header.names, start=header.has_row_names))
    if not header.names[0] and "x" in wanted.named and "x" not in map(name_key, header.names):
        names[min(names)] = "X"  # R's read.csv gives this name to a column of row names
    # Any other column with no name is row names too, or a spreadsheet's padding.
    names = {place: name for place, name in names.items() if name}
    labels = [place for place, name in names.items() if name_key(name) in wanted.labels]
    if options.decimal is None:
        body.check_points([place for place, name in names.items() if wanted.is_used(name)])
    table = body.read(labels)
    for place, name in names.items():
        if place in labels:
            table[place] = table[place].astype(object)
        elif wanted.is_used(name):
            body.settle_type(table, place)
    table.index = pd.Index(table[0]).rename(None) if header.has_row_names else table.index + 1
    if not table.index.is_unique:
        raise body.misfit_error(header.first_row + 1, header.n_columns + 1)
    return table[list(names)].set_axis(list(names.values()), axis="columns")


class _Body:
    """The lines below the header. Its tables have a column for each field, numbered from 0."""

    def __init__(self, content: bytes, header: Header, options: FileOptions) -> None:
        self.header, self.options, self.sep = header, options, header.sep
        self.n_fields = header.n_columns + header.has_row_names
        self.width = max([len(header.names), *map(len, header.rows)])
        self.start = sum(map(len, islice(io.BytesIO(content), header.first_row)))
        if header.line:  # files that were joined repeat it, perhaps after a byte-order mark
            line = header.line.encode() + b"\n"
            if content.find(line, self.start) >= 0:
                repeat = b"(?m)^(?:\xef\xbb\xbf)?" + re.escape(line)
                content, self.start = re.sub(repeat, b"\n", content[self.start :]), 0
        if self.sep == WIDE_SPACES:
            content, self.start = with_tabs(content[self.start :].decode()).encode(), 0
            self.sep = "\t"
        self.content = content

    def read(self, labels: list[int]) -> pd.DataFrame:
        """The columns at ``labels`` keep their spelling, so that 1.1 and 1.10 are two groups."""
        marks = self.options.missing_marks

        def parse() -> pd.DataFrame:
            return self._parse(
                dtype=dict.fromkeys(labels, "category"),
                na_values={p: [] if p in labels else marks for p in range(self.width + 1)},
            )

        try:
            table = parse()
        except pd.errors.ParserError:  # a later line has more separators than the first ones
            self.width = max(self.width, *(len(row) for _, row in self._numbered_rows()))
            table = parse()
        last = table[self.n_fields - 1]
        has_gaps = (last.eq("") if self.n_fields - 1 in labels else last.isna()).any()
        if table.loc[:, self._n_headed() :].notna().any(axis=None) or (
            has_gaps and not self._has_all_separators(len(table))
        ):
            self._check_each_line()
        return table

    def check_points(self, used: list[int]) -> None:
        """Where other numbers have decimal commas, 1.234 is likely to be over a thousand."""
        rows = [row for _, row in islice(self._numbered_rows(), _ROWS_CHECKED)]
        commas = [field for row in rows for field in row if _DECIMAL_COMMA.fullmatch(field)]
        for place in used if commas else ():
            points = [field for row in rows for field in row[place : place + 1] if "." in field]
            if points and all(map(_POINT_OR_THOUSANDS.fullmatch, points)):
                raise CVGLMError(
                    f"{self.options.title} has both {commas[0]} and {points[0]}. Pass --decimal "
                    "',' --thousands '.' if the comma is the decimal mark, or else --decimal '.'."
                )

    def settle_type(self, table: pd.DataFrame, place: int) -> None:
        """Reads a column again as text if pandas' first reading lost something.

        pandas infers a type for each block of a long file, which is much faster than doing so
        once. But then 7 is a number in one block and text in another.
        """
        column = table[place]
        if column.dtype.kind == "f":
            is_faithful = not (column.abs() >= _LARGEST_EXACT_INTEGER).any()
        else:
            kind = pd.api.types.infer_dtype(column)
            is_faithful = column.dtype != object or kind in ("string", "boolean")
        if not is_faithful:
            table[place] = self._parse(dtype={place: str})[place]

    def misfit_error(self, line_number: int, n_found: int) -> CVGLMError:
        source = "its header has" if self.options.names is None else "--names gives"
        return CVGLMError(
            f"Line {line_number:,} of {self.options.title} has {plural(n_found, 'field')}, but "
            f"{source} {plural(self.header.n_columns, 'name')}. Put quotes around a name or value "
            "that holds the separator, and write NA for a missing one; or check --sep and "
            "--skip-rows."
        )

    def _n_headed(self) -> int:
        """The number of fields that have a place in the header, even if an empty one."""
        return len(self.header.names) + self.header.has_row_names

    def _stream(self) -> io.BytesIO:
        stream = io.BytesIO(self.content)
        stream.seek(self.start)
        return stream

    def _parse(self, **settings: Any) -> pd.DataFrame:
        return pd.read_csv(
            self._stream(),
            sep=self.sep,
            header=None,
            # The spare column catches a stray field, which pandas would drop or make an index.
            names=range(self.width + 1),
            decimal=self.options.decimal_mark,
            skipinitialspace=True,
            keep_default_na=False,
            **settings,
        )

    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        lines = (line.decode() for line in self._stream())
        return enumerate(split(lines, self.sep), start=self.header.first_row + 1)

    def _has_all_separators(self, n_rows: int) -> bool:
        """A quick way to see that no line is short, which spares a look at each one."""
        found = self.content.count(self.sep.encode(), self.start)
        return self.sep != SPACES and found == n_rows * (self.width - 1)

    def _check_each_line(self) -> None:
        n_headed, short = self._n_headed(), []
        for number, row in self._numbered_rows():
            if any(row[n_headed:]):
                raise self.misfit_error(number, filled_width(row))
            if len(row) < self.n_fields and any(row):
                # Spaces cannot show which value is absent, so later ones may have moved left.
                if self.header.sep in (SPACES, WIDE_SPACES):
                    raise self.misfit_error(number, len(row))
                short.append(number)
        if short:
            warn(
                f"In {self.options.title}, the last values are taken as missing on "
                f"{counted('line', short)}, for want of fields."
            )
