"""Finds the header, which is the line that names the response, and with it the separator.

pandas' own search for a separator (``sep=None``) knows nothing of the names. It splits
``response|dose|sex`` at the letter s, and ``mpg;weight, kg`` at the comma.
"""

import unicodedata
from bisect import bisect_left

from cvglm._data.files.lines import (
    NUMBER_OR_DATE,
    SPACES,
    WIDE_SPACES,
    Header,
    filled_width,
    heading_key,
    split,
)
from cvglm._data.files.request import FileOptions, Wanted, name_key
from cvglm.exceptions import CVGLMError

_SEPARATORS = (",", ";", "\t", "|", SPACES, WIDE_SPACES)

SEARCHED_LINES = 1000
_ROWS_COMPARED = 10  # enough to tell a header, which rows follow, from a title, which they do not
_RIVALS = _ROWS_COMPARED // 2  # so that each has some rows of its own to be judged by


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
    readings: list[Header] = []
    for place in tried:
        splits = [reading(place, sep) for sep in separators]
        best = max(
            splits, key=lambda h: (not h.joins_columns, h.fits_its_rows(), *h.names_found(wanted))
        )
        if not any(_is_row_of(best, earlier, options, wanted) for earlier in readings):
            readings.append(best)
    return max(readings, key=lambda header: _merit(header, options, wanted))


def _has_values(fields: list[str], options: FileOptions) -> bool:
    marks = options.missing_marks
    return any(NUMBER_OR_DATE.fullmatch(field) or field in marks for field in fields if field)


def _heads_numbers(fields: list[str], rows: list[list[str]], wanted: Wanted) -> bool:
    """Whether the response is named among ``fields``, with numbers under it in most ``rows``."""
    places = [place for place, field in enumerate(fields) if heading_key(field) in wanted.response]
    cells = [cell for row in rows for place in places for cell in row[place : place + 1]]
    return 2 * sum(bool(NUMBER_OR_DATE.fullmatch(cell)) for cell in cells) > len(cells)


def _is_row_of(line: Header, earlier: Header, options: FileOptions, wanted: Wanted) -> bool:
    """A value can spell the response's name, as in a column of y and n."""
    return (
        (line.sep == earlier.sep or (line.is_spaced and earlier.is_spaced))
        and line.n_columns <= len(earlier.names) + 1
        and earlier.n_columns > 1
        and (0, 0) < line.names_found(wanted) <= earlier.names_found(wanted)
        and _has_values(line.names, options)
        and not _heads_numbers(line.names, [r[line.has_row_names :] for r in line.rows], wanted)
    )


def _merit(header: Header, options: FileOptions, wanted: Wanted) -> tuple[int, ...]:
    """Ranks the lines, since a title can mention the response too. A tie goes to the first."""

    def is_rival(row: list[str], below: list[list[str]]) -> bool:
        """A title can happen to fit the rows, and then the true header is one of those rows."""
        if not below or row == header.names or filled_width(row) < header.n_columns:
            return False
        return _heads_numbers(row, below, wanted) or (
            any(heading_key(field) in wanted.response for field in row)
            and not _has_values(row, options)
            and all(_has_values(later, options) for later in below)
        )

    rows = [[field.removeprefix("\ufeff") for field in row] for row in header.rows]
    has_rival = any(is_rival(row, rows[place + 1 :]) for place, row in enumerate(rows[:_RIVALS]))
    return *header.names_found(wanted), header.fits_its_rows(), not has_rival


def check_names(header: Header, options: FileOptions, wanted: Wanted) -> None:
    """Says what to pass if the best line found is plainly no header."""
    # Here a heading such as 2020 counts too, but only if the whole response is there.
    has_response = wanted.response <= set(map(name_key, header.names))
    if options.names is not None or has_response or any(header.names_found(wanted)):
        return
    if "\0" in header.line:
        raise encoding_error(options)
    if any(map(NUMBER_OR_DATE.fullmatch, header.names)) or header.n_columns < 2:
        raise CVGLMError(
            f"No line of {options.title} names the formula's columns. If it has no header, pass "
            "the names in order, as in --names y,x1,x2. Otherwise check the formula and --sep."
        )


def encoding_error(options: FileOptions) -> CVGLMError:
    return CVGLMError(
        f"{options.title} is not {options.encoding} text. Pass its encoding, such as "
        "--encoding cp1252 or --encoding utf-16."
    )
