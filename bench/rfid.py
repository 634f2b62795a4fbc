#!/usr/bin/env python3
"""Holds the adaptive cleaning of `rfid-library` against fixed windows, on a mix of still and moving tags.

A still tag lies at some distance from the reader for minutes, and is then away a while. A moving one is carried past
it again and again. An error is a cycle after which `TagChanged` has a tag on the wrong side of the reader's range. The
fixed windows are the same rules with MIN_WINDOW = MAX_WINDOW. It fails unless cleaning beats every one of them.
"""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from accuracy import output, seeds
from common import CHECKOUT, Command, conclude, count, options, print_header, print_row

CYCLE_MS, CYCLES = 500, 1_200
CYCLES_A_SECOND = 1_000 // CYCLE_MS
RANGE_METRES, LOSS = 4, 0.05

# In cycles.
FIXED_WINDOWS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30, 40)


@dataclass(frozen=True)
class Tag:
    """Both lists have an entry for each cycle."""

    kind: str
    in_range: list[bool]
    is_read: list[bool]


def still(random: Random) -> list[float]:
    """The distances of one stay and of the absence after it."""
    stay, absence = random.randint(120, 600), random.randint(30, 120)
    return [random.uniform(0, 0.95 * RANGE_METRES)] * stay * CYCLES_A_SECOND + [math.inf] * absence * CYCLES_A_SECOND


def moving(random: Random) -> list[float]:
    """The distances of an absence and of one straight pass after it."""
    step, aside = random.uniform(0.5, 1.5) / CYCLES_A_SECOND, random.uniform(0, 0.75 * RANGE_METRES)
    steps = int(RANGE_METRES / step)
    passing = [math.hypot(number * step, aside) for number in range(-steps, steps + 1)]
    return [math.inf] * random.randint(10, 60) * CYCLES_A_SECOND + passing


def make_tags(seed: int, each: int) -> dict[str, Tag]:
    """A tag answers at its best rate in the inner half of the range. From there the rate falls evenly to nothing."""
    random, tags = Random(seed), {}
    for number, episode in enumerate([still, moving] * each):
        best, distances = random.uniform(0.7, 0.95) * (1 - LOSS), list[float]()
        while len(distances) < CYCLES:
            distances += episode(random)
        rates = [best * min(1, 2 - 2 * distance / RANGE_METRES) for distance in distances[:CYCLES]]
        is_read = [random.random() < rate for rate in rates]
        tags[f"{seed}-{number}"] = Tag(episode.__name__, [rate > 0 for rate in rates], is_read)
    return tags


def readings(tags: dict[str, Tag]) -> list[str]:
    return [
        json.dumps({"type": "TagRead", "ts": cycle * CYCLE_MS, "reader": "reader", "tag": name})
        for cycle in range(CYCLES)
        for name, tag in tags.items()
        if tag.is_read[cycle]
    ]


def score(run: Command, tags: dict[str, Tag]) -> Counter[str]:
    """Counts the changes, and the errors by kind of tag and by direction."""
    counts: Counter[str] = Counter()
    changes: dict[str, dict[int, bool]] = defaultdict(dict)
    for line in map(json.loads, output(run).splitlines()):
        changes[line["event"]["id"]][line["at"] // CYCLE_MS] = line["event"]["present"]
        counts["changes"] += 1
    for name, tag in tags.items():
        is_present = False
        for cycle, in_range in enumerate(tag.in_range):
            is_present = changes[name].get(cycle, is_present)
            if is_present != in_range:
                counts.update(["errors", tag.kind, "missed" if in_range else "kept"])
    return counts


def benchmark() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("--seeds", type=seeds, default="1001..1003", help="default: 1001..1003; tune on others")
    parser.add_argument("--tags", type=count, default=20, help="of each kind, for each seed (default: 20)")
    arguments = parser.parse_args()
    tags = {name: tag for seed in arguments.seeds for name, tag in make_tags(seed, arguments.tags).items()}
    lines = readings(tags)
    print(f"{len(tags)} tags, {CYCLES} cycles, {len(lines)} readings\n")
    print_header("Window", "Errors", "Still tags", "Moving tags", "Missed", "Kept too long", "Changes")
    errors = {}
    with TemporaryDirectory(prefix="throng-bench-") as scratch:
        given, readers = Path(scratch) / "input.jsonl", Path(scratch) / "readers.csv"
        given.write_text("\n".join([*lines, json.dumps({"ts": CYCLES * CYCLE_MS}), ""]))
        readers.write_text("reader,role,x,y\nreader,shelf,0,0\n")
        run = [arguments.binary, "run", "--repo", CHECKOUT / "config-repo", "--use=rfid-library", "--emit=TagChanged"]
        run += ["--input", given, f"--set=READERS={readers}", f"--set=CYCLE={CYCLE_MS}ms"]
        for cycles in (None, *FIXED_WINDOWS):
            fixed = [f"--set={bound}_WINDOW={cycles * CYCLE_MS}ms" for bound in ("MIN", "MAX")] if cycles else []
            counts = score([*run, *fixed], tags)
            window = f"{cycles / CYCLES_A_SECOND:g} s" if cycles else "adaptive"
            print_row(window, *(counts[name] for name in ("errors", "still", "moving", "missed", "kept", "changes")))
            errors[window] = counts["errors"]
    adaptive = errors.pop("adaptive")
    fewest, best = min((number, window) for window, number in errors.items())
    print(f"\nThe best fixed window is {best}, with {fewest} errors. Cleaning makes {adaptive}.")
    return [] if adaptive < fewest else [f"a fixed window of {best} is as good as cleaning"]


if __name__ == "__main__":
    conclude(benchmark)
