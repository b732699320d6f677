"""The answer scales of questionnaires, whose order needs no telling."""

import re
from collections.abc import Sequence

from shoal.tables.reading.spelling import folded


def _two_sided(low: str, high: str) -> str:
    """A scale that runs from strongly `low` through neutral to strongly `high`."""

    def side(word: str) -> list[str]:
        grades = [["slightly"], ["somewhat", "tend to", "fairly", "rather"], ["moderately", "mostly"], []]
        grades += [["strongly", "very"], ["completely", "totally", "extremely", "very strongly"]]
        return ["|".join(f"{each} {word}|{word} {each}" for each in grade) or word for grade in grades]

    either = [f"neither {a} {nor} {b}" for a, b in ((low, high), (high, low)) for nor in ("nor", "or")]
    middle = "|".join(["neutral", "neither", "undecided", *either])
    return " < ".join([*side(low)[::-1], middle, *side(high)])


def _one_sided(word: str) -> str:
    grades = ["not at all {0}|not {0} at all|not at all", "not {0}", "not very {0}|not so {0}|not too {0}"]
    grades += ["slightly {0}|a little {0}", "somewhat {0}", "moderately {0}|fairly {0}", "{0}|quite {0}", "very {0}"]
    return " < ".join([*grades, "extremely {0}"]).format(word)


def _ranks(scale: str) -> dict[str, int]:
    return {word: rank for rank, step in enumerate(scale.split(" < ")) for word in step.split("|")}


_OPPOSITES = [("disagree", "agree"), ("dissatisfied", "satisfied"), ("unsatisfied", "satisfied")]
_OPPOSITES += [(f"un{word}", word) for word in ("likely", "important", "happy")]
_SCALES = [
    *(_two_sided(*pair) for pair in _OPPOSITES),
    *map(_one_sided, ("satisfied", "likely", "important", "happy", "confident", "useful", "concerned", "interested")),
    "never|none of the time < almost never|hardly ever|very rarely < rarely|seldom|a little of the time < occasionally"
    " < sometimes|some of the time < about half the time < fairly often < often|frequently"
    " < very often|very frequently|usually|most of the time < almost always|nearly always < always|all of the time",
    "never < less than once a year < yearly|annually|once a year < less than monthly|less than once a month"
    " < monthly|once a month < a few times a month|several times a month < weekly|once a week"
    " < a few times a week|several times a week < daily|every day|once a day < several times a day",
    "not at all < several days < more than half the days < nearly every day",
    "not at all < a little|a little bit|slightly < somewhat < moderately < quite a bit < very|very much < extremely",
    "terrible < very poor|very bad < poor|bad < fair|average < good < very good < excellent",
]
# These words also name kinds of things, so they are put in order only on request.
_SIZES = [
    "none < very low < low < medium|mid|med|middle|moderate < high < very high",
    "none < mild < moderate < severe < very severe",
    "very small|xs < small|s < medium|m < large|l < very large|extra large|xl < xxl",
]
_USUAL, _ON_REQUEST = list(map(_ranks, _SCALES)), list(map(_ranks, _SIZES))
_LEADING_NUMBER = re.compile(r"([<>≤≥]?)=? ?[(\[]?(-?\d+)(?![.,]?\d)")


def scale_order(levels: Sequence[str], *, asked: bool = False) -> list[int] | None:
    """The levels' places, lowest first, if they are steps of one known scale.

    If an order was `asked` for, two levels have one anyway, and so have levels that start with a whole number.
    """
    if not asked and not 3 <= len(levels) <= 13:
        return None
    words = [folded(level).replace("_", " ") for level in levels]
    rankings: list[list[object]] = [
        list(map(scale.get, words)) for scale in (_USUAL + _ON_REQUEST if asked else _USUAL)
    ]
    if asked:
        starts = [_LEADING_NUMBER.match(word) for word in words]
        rankings.append([start and (int(start[2]), {"<": -1, "≤": -1, "": 0}.get(start[1], 1)) for start in starts])
        if len(levels) <= 2:
            rankings.append(list(range(len(levels))))
    for ranks in rankings:
        if None not in ranks and len(set(ranks)) == len(ranks):
            return [place for _, place in sorted(zip(ranks, range(len(ranks)), strict=True))]
    return None
