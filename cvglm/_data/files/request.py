"""What the command knows before it opens a file: the user's flags, and the names in use."""

import re
import unicodedata
from dataclasses import dataclass

_MISSING = ("", "NA", "NaN", "nan")  # fewer than pandas' own, so that a level "None" survives


@dataclass(frozen=True)
class FileOptions:
    """The flags that describe a file. ``None`` leaves the matter to the file itself."""

    path: str
    sep: str | None
    decimal: str | None
    thousands: str | None
    encoding: str
    na: list[str]
    skip_rows: int
    names: list[str] | None
    date_order: str | None
    sheet: str | None

    @property
    def title(self) -> str:
        return "standard input" if self.path == "-" else self.path

    @property
    def decimal_mark(self) -> str:
        return self.decimal or "."

    @property
    def missing_marks(self) -> list[str]:
        return [*_MISSING, *self.na]


@dataclass(frozen=True)
class Wanted:
    """The names that the formulas and flags mention, each as its ``name_key``."""

    response: frozenset[str]
    named: frozenset[str]  # all of them, the response included
    removed: frozenset[str]  # those that are mentioned only to be left out of `.`
    as_text: frozenset[str]  # those used only as labels, so that their dates need not be read
    labels: frozenset[str]  # those that say which rows belong together
    spellings: frozenset[str]  # all of them again, but as typed
    has_dot: bool

    def is_used(self, column: str) -> bool:
        key = name_key(column)
        return (self.has_dot or key in self.named) and key not in self.removed


def name_key(name: str) -> str:
    """What is left of a name without its case, and without what R's ``read.csv`` would change.

    It only has to recognise the header and the columns in use, so it is looser than the rule
    by which a formula finds its column.
    """
    dotted = re.sub(r"[\W_]", ".", unicodedata.normalize("NFC", name).casefold())
    return re.sub(r"^x(?=[\d.])", "", dotted).rstrip(".") or dotted
