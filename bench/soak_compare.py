"""Holds what a soak gave against replays of its input."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from common import Failure
from soak_rules import KNOBS, Knob

HEAD = re.compile(r'\{"type":"(\w+)","at":(\d+),')

UNCHANGED = "the unchanged outputs"


class Result(NamedTuple):
    kind: str
    at: int
    line: str


# Each knob's output is a sequence of its own. All others make one, so that their order among each other counts too.
Sequences = dict[str, list[Result]]


def results(path: Path) -> Iterator[Result]:
    with path.open() as file:
        for line in file:
            head = HEAD.match(line)
            if not head:
                raise Failure(f"{path} has a line that is no result: {line[:200]}")
            yield Result(head[1], int(head[2]), line.rstrip())


def sequences(path: Path, end: int) -> Sequences:
    changing = {knob.output for knob in KNOBS}
    found: Sequences = defaultdict(list)
    for result in results(path):
        if result.at < end:
            found[result.kind if result.kind in changing else UNCHANGED].append(result)
    return found


def spliced(plain: Sequences, turned: Sequences, turns: dict[Knob, list[int]]) -> Sequences:
    """Takes each knob's output from the replay with the value that was in force."""
    expected = {UNCHANGED: plain[UNCHANGED]}
    for knob in KNOBS:
        turns_before = bisect_left if knob.is_timed else bisect_right
        in_force = [
            result
            for value, replay in enumerate((plain, turned))
            for result in replay[knob.output]
            if turns_before(turns[knob], result.at) % 2 == value
        ]
        expected[knob.output] = sorted(in_force, key=lambda result: result.at)
    return expected


def differences(source: str, found: Sequences, expected: Sequences) -> Iterator[str]:
    for name, wanted in expected.items():
        given = found[name]
        if given != wanted:
            first = next(pair for pair in zip_longest(given, wanted) if pair[0] != pair[1])
            lines = [result.line[:400] if result else "nothing" for result in first]
            missing, extra = (kinds(Counter(a) - Counter(b)) for a, b in ((wanted, given), (given, wanted)))
            yield (
                f"{source} and the replay differ in {name}: missing {missing}, unexpected {extra}. The first is\n"
                f"  {lines[0]}\nin place of\n  {lines[1]}"
            )


def kinds(lines: Counter[Result]) -> dict[str, int]:
    return dict(Counter(result.kind for result in lines.elements()))
