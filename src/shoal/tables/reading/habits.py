"""What training settled about a table's cells. It is saved with the model, and nothing in it is guessed again."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

from shoal.tables.reading.options import ReadOptions


@dataclass
class Habits:
    """A field that ends in `_in` is by column, and lists only the columns that showed something."""

    decimal: str | None = None
    dayfirst: bool | None = None
    dayfirst_in: dict[str, bool] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)  # of all columns; empty in a model file of format 1
    encoding: str = ""
    delimiter: str = ""
    header_words: list[str] = field(default_factory=list)  # in the rows between the names and the data
    decimal_in: dict[str, str] = field(default_factory=dict)
    grouped_in: dict[str, bool] = field(default_factory=dict)  # whether points parted the thousands
    unit_in: dict[str, str] = field(default_factory=dict)  # a unit, a currency, "%", or the form of a duration
    clock_in: dict[str, bool] = field(default_factory=dict)  # whether the dates are times of day alone
    first_year_in: dict[str, int] = field(default_factory=dict)  # of the hundred that two digits can stand for
    cased_in: dict[str, list[str]] = field(default_factory=dict)  # folded levels whose spellings differ in meaning
    not_missing_in: dict[str, list[str]] = field(default_factory=dict)  # usual words for a gap that are levels

    def copy(self) -> "Habits":
        return Habits(**{name: copy(value) for name, value in vars(self).items()})

    def options(self, trained_with: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        """The options for a later table. Those that say what a cell means carry over from training."""
        carried = {name: trained_with.get(name) for name in ("missing", "usual_missing", "below_limit")}
        if not self.names and carried["missing"] is not None:  # in format 1 the markers replaced the usual ones
            carried["usual_missing"] = False
        return carried | {name: value for name, value in given.items() if value is not None}

    def gap_words(self, options: ReadOptions, name: str, usual: frozenset[str]) -> frozenset[str]:
        return options.gap_words(name, usual.difference(self.not_missing_in.get(name, ())))

    def mark_holds(self, name: str, delimiter: str) -> bool:
        """Whether the column's decimal mark can be taken on trust in a file with this delimiter.

        A change to semicolons suggests a writer of decimal commas, and a change to commas one of decimal points.
        """
        if delimiter == self.delimiter or name in self.grouped_in:
            return True
        return delimiter != {".": ";", ",": ","}.get(self.decimal_in.get(name, self.decimal or ""))
