"""Reading Gset graphs and TSPLIB maps. docs/energy.md has the formats and the limits."""

import io
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import chardet
import numpy as np
from scipy import sparse

from shoal.common.arrays import Array
from shoal.common.errors import DataError, count, listing
from shoal.energy.checks import LARGEST, MOST_CITIES, MOST_SPINS
from shoal.energy.tsplib_distances import LAYOUTS, RULES
from shoal.runtime.files import FilePath

MOST_EDGES, MOST_CHARACTERS, LONGEST_LINE = 20_000_000, 500_000_000, 20_000_000
_MOST_SPARE_LINES = 10_000  # of comments, blanks and keywords, beyond a few for each line of data
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_KEYWORD = re.compile(r"([A-Za-z_]+)\s*:?(.*)")
_WHOLE = re.compile(r"\+?[0-9]{1,30}(\.0*)?")

Line = tuple[int, str]


@dataclass(frozen=True, eq=False)
class CityMap:
    purpose = "cities"
    distances: Array
    coordinates: Array | None  # for drawing: with GEO, longitude and latitude


class _Fault(Exception):
    """Has the line's number and what is wrong there."""


def read_gset(path: FilePath) -> Any:
    """A graph's symmetric, sparse matrix of weights, for `solve_maxcut`.

    Parameters
    ----------
    path : path
        A Gset file: a line with the numbers of nodes and edges, then two nodes and a weight on each line.
    """
    return read_problem(path, "maxcut")


def read_tsplib(path: FilePath) -> CityMap:
    """A symmetric travelling-salesman problem, with distances rounded as TSPLIB prescribes.

    Parameters
    ----------
    path : path
        A TSPLIB file, such as berlin52.tsp.
    """
    return read_problem(path, "tsp")


def read_problem(path: FilePath, kind: str | None = None) -> Any:
    """Read a Gset or TSPLIB file. Without `kind`, one that starts with a keyword is TSPLIB."""
    with Path(path).expanduser().open("rb") as file:
        encoding = chardet.detect(file.peek(), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
        try:
            with io.TextIOWrapper(file, encoding, errors="replace") as text:
                lines = _lines(text)
                if not (first := next(lines, None)):
                    raise _Fault(1, "the file is empty")
                is_map = kind == "tsp" if kind else first[1][0].isalpha() and ":" in first[1]
                return _tsplib(chain([first], lines)) if is_map else _gset(first, lines)
        except _Fault as fault:
            raise DataError(f"{path}, line {fault.args[0]}: {fault.args[1]}.") from None


def _lines(text: TextIO) -> Iterator[Line]:
    """Numbered, and without blank lines and comments."""
    number = size = spare = 0
    while line := text.readline(LONGEST_LINE + 1):
        number, size = number + 1, size + len(line)
        if len(line) > LONGEST_LINE or size > MOST_CHARACTERS:
            raise _Fault(number, f"the limits are {LONGEST_LINE:,} characters a line and {MOST_CHARACTERS:,} a file")
        if (line := line.removeprefix("\ufeff").strip()) and line[0] not in "#%\x1a":
            yield number, line
        elif (spare := spare + 1) > _MOST_SPARE_LINES + 3 * (number - spare):
            raise _Fault(number, f"more than {_MOST_SPARE_LINES:,} lines hold no data. Remove them")


def _shown(text: str) -> str:
    return ascii(text[:40] + "..." if len(text) > 40 else text)


def _whole(word: str, line: int, what: str, least: int, most: int) -> int:
    if (word.isdecimal() and len(word) < 30) or _WHOLE.fullmatch(word):
        value = int(word.partition(".")[0])
        if least <= value <= most:
            return value
    raise _Fault(line, f"{what} must be a whole number from {least} to {most:,}, not {_shown(word)}")


def _real(word: str, line: int, what: str) -> float:
    try:
        if abs(value := float(word)) < LARGEST and "_" not in word:
            return value
    except ValueError:
        pass
    raise _Fault(line, f"{what} must be a finite number, with a point for decimals, not {_shown(word)}")


def _gset(header: Line, lines: Iterator[Line]) -> Any:
    number, text = header
    if len(words := text.split(None, 2)) != 2:
        raise _Fault(
            number,
            "a Gset file starts with the numbers of nodes and edges, such as '800 1600', and a TSPLIB file with "
            f"a keyword, such as 'NAME: berlin52'. This is {_shown(text)}",
        )
    n_nodes = _whole(words[0], number, "the number of nodes", 1, MOST_SPINS)
    n_edges = _whole(words[1], number, "the number of edges", 0, MOST_EDGES)
    ends, weights, places, width = array("q"), array("d"), array("q"), 0
    for number, text in lines:
        words = text.split(None, 3)
        width = width or min(max(len(words), 2), 3)  # weights are given for all edges or for none
        if len(words) != width:
            raise _Fault(number, f"an edge is two nodes{' and a weight' if width == 3 else ''}, not {_shown(text)}")
        if len(weights) == n_edges:
            raise _Fault(number, f"the header promises only {count(n_edges, 'edge')}. Correct it")
        ends.append(_whole(words[0], number, "a node", 1, n_nodes))
        ends.append(_whole(words[1], number, "a node", 1, n_nodes))
        weights.append(_real(words[2], number, "a weight") if width == 3 else 1.0)
        places.append(number)
    if len(weights) < n_edges:
        raise _Fault(
            number, f"the file ends after {len(weights):,} of {count(n_edges, 'edge')}. Is it cut short? Copy it again"
        )
    low, high = np.sort(np.array(ends).reshape(-1, 2) - 1).T
    order = np.argsort(keys := low * n_nodes + high, kind="stable")
    if len(again := np.flatnonzero(np.diff(keys[order]) == 0)):  # to add them up or to keep one would be a guess
        earlier, later = (places[k] for k in order[again[0] :][:2])
        raise _Fault(later, f"this edge is also in line {earlier}. Give each edge once, in one direction")
    upper = sparse.csr_array((np.array(weights) * (low != high), (low, high)), shape=(n_nodes, n_nodes))
    return upper + upper.T


def _tsplib(lines: Iterator[Line]) -> CityMap:
    settings, sections, end = _tsplib_parts(lines)
    size = _dimension(settings, end)
    if "EDGE_WEIGHT_TYPE" not in settings:
        raise _Fault(end, "the file ends without an EDGE_WEIGHT_TYPE. Add one, such as 'EDGE_WEIGHT_TYPE: EUC_2D'")
    rule = settings["EDGE_WEIGHT_TYPE"][1]
    needed = "EDGE_WEIGHT_SECTION" if rule == "EXPLICIT" else "NODE_COORD_SECTION"
    if needed not in sections:
        raise _Fault(end, f"the file ends without the {needed} that {rule} needs")
    if rule == "EXPLICIT":
        shown = sections.get("DISPLAY_DATA_SECTION")
        return CityMap(_matrix(sections[needed], settings, size), _coordinates(shown, size, 2) if shown else None)
    points = _coordinates(sections[needed], size, 3 if rule.endswith("3D") else 2)
    distances = RULES[rule](points)
    np.fill_diagonal(distances, 0)
    return CityMap(distances, points[:, ::-1] if rule == "GEO" else points)


def _tsplib_parts(lines: Iterator[Line]) -> tuple[dict[str, Line], dict[str, list[Line]], int]:
    """The keywords' values, each section's lines with its title first, and the last line's number."""
    settings: dict[str, Line] = {}
    sections: dict[str, list[Line]] = {}
    section, number, room, n_keywords = None, 1, 0, 0
    for number, text in lines:
        if not (keyword := _KEYWORD.match(text)):
            if section is None:
                raise _Fault(number, f"{_shown(text)} is outside any section. Put NODE_COORD_SECTION above the cities")
            if len(section) > room:
                raise _Fault(number, "the section is longer than DIMENSION says. Correct one of them")
            section.append((number, text))
            continue
        name, value, section = keyword[1].upper(), keyword[2].strip().upper(), None
        if name == "EOF":
            break
        if (n_keywords := n_keywords + 1) > _MOST_SPARE_LINES:
            raise _Fault(number, f"there are more than {_MOST_SPARE_LINES:,} keywords. Remove the comments")
        if name in sections or (name in settings and name != "COMMENT"):
            raise _Fault(number, f"{_shown(name)} is given twice. Remove one")
        if name in ("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION") and not value:
            section = sections[name] = [(number, name)]
            room = _dimension(settings, number) ** (2 if name == "EDGE_WEIGHT_SECTION" else 1)
        elif name.endswith("_SECTION") or ":" not in text:
            raise _Fault(number, f"{_shown(text)} is neither 'KEYWORD: value' nor a section of a plain TSP")
        elif name == "TYPE" and value.split()[:1] != ["TSP"]:
            raise _Fault(number, f"TYPE is {_shown(value)}, and only TSP, the symmetric problem, can be solved")
        elif name == "EDGE_WEIGHT_TYPE" and value not in (known := [*RULES, "EXPLICIT"]):
            raise _Fault(number, f"the distance type {_shown(value)} is unknown. Choose from {listing(known, 20)}")
        else:
            settings[name] = number, value
            if name == "DIMENSION":
                _dimension(settings, number)
    return settings, sections, number


def _dimension(settings: dict[str, Line], reached: int) -> int:
    if "DIMENSION" not in settings:
        raise _Fault(reached, "no DIMENSION has been given. Put the number of cities at the top: 'DIMENSION: 52'")
    number, value = settings["DIMENSION"]
    return _whole(value, number, "DIMENSION", 1, MOST_CITIES)


def _coordinates(section: list[Line], size: int, width: int) -> Array:
    points = np.full((size, width), np.nan)
    for number, text in section[1:]:
        if len(words := text.split(None, width + 1)) != width + 1:
            raise _Fault(number, f"a city is its number and {width} coordinates, not {_shown(text)}")
        city = _whole(words[0], number, "a city's number", 1, size) - 1
        if not np.isnan(points[city, 0]):
            raise _Fault(number, f"city {city + 1} is given twice. Number the cities from 1 to {size}")
        points[city] = [_real(word, number, "a coordinate") for word in words[1:]]
    if len(section) <= size:
        raise _Fault(section[-1][0], f"the section ends after {len(section) - 1} cities, but DIMENSION is {size}")
    return points


def _matrix(section: list[Line], settings: dict[str, Line], size: int) -> Array:
    number, layout = settings.get("EDGE_WEIGHT_FORMAT", (section[0][0], ""))
    if layout not in LAYOUTS:
        raise _Fault(number, f"EXPLICIT needs an EDGE_WEIGHT_FORMAT out of {listing(LAYOUTS, 20)}")
    rows, columns = LAYOUTS[layout](size)
    values: list[float] = []
    places: list[int] = []
    for number, text in section[1:]:
        if len(values) + len(words := text.split(None, len(rows))) > len(rows):
            raise _Fault(number, f"{layout} takes only {count(len(rows), 'distance')} when DIMENSION is {size}")
        values += [_real(word, number, "a distance") for word in words]
        places += [number] * len(words)
    if len(values) < len(rows):
        raise _Fault(section[-1][0], f"the section ends after {len(values):,} of {count(len(rows), 'distance')}")
    distances = np.zeros((size, size))
    distances[columns, rows] = values
    distances[rows, columns] = values
    if len(unequal := np.flatnonzero(distances[rows, columns] != distances[columns, rows])):
        k = unequal[0]
        raise _Fault(places[k], f"from city {rows[k] + 1} to {columns[k] + 1} is not as far as back. Make them equal")
    np.fill_diagonal(distances, 0)
    return distances
