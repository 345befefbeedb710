"""Reads the rows of a text table, and makes sure that each value is under its own heading."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.wording import counted, plural, warn
from cvglm._data.files.header import SEARCHED_LINES, check_names, find_header
from cvglm._data.files.lines import SPACES, WIDE_SPACES, Header, filled_width, split, with_tabs
from cvglm._data.files.request import FileOptions, Wanted, name_key
from cvglm._data.integers import LARGEST_EXACT
from cvglm.exceptions import CVGLMError

_BLOCK = 2**17  # bytes, which fit in a processor's cache
_ROWS_CHECKED = 100  # enough to see how a file spells its numbers
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,(?:\d\d?|\d{4,})|-?0,\d+")
_POINT_OR_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def header_of(content: bytes, options: FileOptions, wanted: Wanted) -> Header:
    """``content`` is UTF-8 whose lines end with LF or CRLF, here and below."""
    top = islice(io.BytesIO(content), options.skip_rows + SEARCHED_LINES)
    return find_header([line.decode("utf-8-sig").rstrip("\r\n") for line in top], options, wanted)


def read_delimited(content: bytes, options: FileOptions, wanted: Wanted) -> pd.DataFrame:
    """The named columns, each as numbers, logicals or text that is still to be interpreted."""
    header = header_of(content, options, wanted)
    check_names(header, options, wanted)
    body = _Body(content, header, options)
    names = dict(enumerate(header.names, start=header.has_row_names))
    if not header.names[0] and "X" not in header.names and wanted.spellings & {"X", "Unnamed: 0"}:
        # These are R's and pandas' names for a column of row names. Beside a column x the
        # formula's X could mean either, and with pandas' name it is refused as unclear.
        is_clear = "X" in wanted.spellings and "x" not in header.names
        names[min(names)] = "X" if is_clear else "Unnamed: 0"
    # Any other column with no name is row names too, or a spreadsheet's padding.
    names = {place: name for place, name in names.items() if name}
    used = [place for place, name in names.items() if wanted.is_used(name)]
    if options.decimal is None:
        body.check_points(used)
    table = body.read(used, labels=[p for p in used if name_key(names[p]) in wanted.labels])
    table.index = pd.Index(table[0]).rename(None) if header.has_row_names else table.index + 1
    if not table.index.is_unique:
        raise body.misfit_error(header.first_row + 1, header.n_columns + 1)
    return table[list(names)].set_axis(list(names.values()), axis="columns")


def _is_faithful(column: pd.Series, is_label: bool) -> bool:
    """Whether pandas' reading of a column keeps equal values equal, and others distinct."""
    if column.dtype.kind == "f":
        values = column.to_numpy()
        largest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
        return not is_label and largest < LARGEST_EXACT
    # pandas infers a type for each block of a long file, which is much faster than doing so
    # once. But then 7 can be a number in one block and text in another.
    return column.dtype != object or pd.api.types.infer_dtype(column) in ("string", "boolean")


class _Body:
    """The lines below the header. Its tables have a column for each field, numbered from 0."""

    def __init__(self, content: bytes, header: Header, options: FileOptions) -> None:
        self.header, self.options, self.sep = header, options, header.sep
        self.n_fields = header.n_columns + header.has_row_names
        self.width = max([len(header.names), *map(len, header.rows)])
        self.start = sum(map(len, islice(io.BytesIO(content), header.first_row)))
        if self.start == 0:
            content = content.removeprefix(codecs.BOM_UTF8)
        if self.sep == WIDE_SPACES:
            content, self.start = with_tabs(content[self.start :].decode()).encode(), 0
            self.sep = "\t"
        self.content = content

    def read(self, used: list[int], labels: list[int]) -> pd.DataFrame:
        """The columns at ``labels`` are text if numbers could merge ids, as with 1.1 and 1.10."""
        as_text = labels if labels and self._has_leading_zeros() else []
        try:
            table = self._parse(as_text)
        except pd.errors.ParserError:  # a later line has more separators than the first ones
            self.width = max(self.width, *(len(row) for _, row in self._numbered_rows()))
            table = self._parse(as_text)
        if self._remove_repeated_headers(table):
            table = self._parse(as_text)
        unfaithful = [p for p in used if not _is_faithful(table[p], is_label=p in labels)]
        if unfaithful:
            table = self._parse(as_text + unfaithful)
        has_strays = any(table[place].count() for place in table.columns[self._n_headed() :])
        may_be_short = table[self.n_fields - 1].hasnans and not self._has_all_separators(len(table))
        if has_strays or may_be_short:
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

    def _parse(self, as_text: list[int]) -> pd.DataFrame:
        return pd.read_csv(
            self._stream(),
            sep=self.sep,
            header=None,
            # The spare column catches a stray field, which pandas would drop or make an index.
            names=range(self.width + 1),
            decimal=self.options.decimal_mark,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=self.options.missing_marks,
            dtype=dict.fromkeys(as_text, object),
        )

    def _remove_repeated_headers(self, table: pd.DataFrame) -> bool:
        """Files that were joined repeat the header, perhaps after a byte-order mark."""
        if not self.header.line:
            return False
        names = enumerate(self.header.names)
        if any(name[:1].isalpha() and table[place].dtype.kind in "if" for place, name in names):
            return False  # a repeat would have made that column text
        text = self.header.line
        line = (with_tabs(text) if self.header.sep == WIDE_SPACES else text).encode()
        if self.content.find(line, self.start) < 0:
            return False
        repeat = b"(?m)^(?:\xef\xbb\xbf)?" + re.escape(line) + b"\r?$"
        self.content, self.start = re.sub(repeat, b"", self.content[self.start :]), 0
        return True

    def _blocks(self) -> Iterator[Any]:
        """The bytes as arrays, which numpy searches many times faster than ``re`` does."""
        codes = np.frombuffer(self.content, dtype=np.uint8, offset=self.start)
        return (codes[k : k + _BLOCK + 2] for k in range(0, len(codes), _BLOCK))

    def _has_leading_zeros(self) -> bool:
        """Whether any field starts as 007 does."""
        for block in self._blocks():
            before, zero, after = block[:-2], block[1:-1], block[2:]
            starts_field = (before <= ord('"')) | (before == ord(self.sep[0]))  # spaces too
            if np.any(starts_field & (zero == ord("0")) & (after - ord("0") < 10)):
                return True
        return re.match(rb"0\d", self._stream().read(2)) is not None

    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        lines = (line.decode() for line in self._stream())
        return enumerate(split(lines, self.sep), start=self.header.first_row + 1)

    def _has_all_separators(self, n_rows: int) -> bool:
        """A quick way to see that no line is short, which spares a look at each one."""
        if self.sep == SPACES:
            return False
        found = sum(np.count_nonzero(block[:_BLOCK] == ord(self.sep)) for block in self._blocks())
        return found == n_rows * (self.width - 1)

    def _check_each_line(self) -> None:
        n_headed, short = self._n_headed(), []
        for number, row in self._numbered_rows():
            if any(row[n_headed:]):
                raise self.misfit_error(number, filled_width(row))
            if len(row) < self.n_fields and any(row):
                # Spaces cannot show which value is absent, so later ones may have moved left.
                if self.header.is_spaced:
                    raise self.misfit_error(number, len(row))
                short.append(number)
        if short:
            warn(
                f"In {self.options.title}, the last values are taken as missing on "
                f"{counted('line', short)}, for want of fields."
            )
