"""The soak's input: the library's scenarios, played over and over, each time by new clients."""

import csv
import json
import random
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from live import Line

# Between two rounds of a play, in milliseconds.
INTERVAL_MS = 3_000

# Some 10 km. A move in longitude changes no distance.
APART_DEGREES = 0.1

# The fields that name something new in each round. RFID tags stay, as the library's tables list them.
RENAMED = re.compile(r'"(id|person_id|bag_id|trip)": "')

VISITORS, VISIT_SECONDS = 24, 25


@dataclass(frozen=True)
class Play:
    """Its lines of input, each with the milliseconds from the start of a round, in order."""

    name: str
    lines: list[tuple[int, str]]
    # For `sim replay`.
    conditions: tuple[str, ...] = ()

    def rounds(self, duration_ms: int) -> range:
        """The start of each that has a line within the duration."""
        return range(0, duration_ms - self.lines[0][0], self.lines[-1][0] + INTERVAL_MS)

    def script(self, number: int, left_ms: int) -> str:
        text = "".join(line for offset, line in self.lines if offset < left_ms)
        return RENAMED.sub(rf"\g<0>{prefix(self.name, number)}", text)


def prefix(name: str, number: int) -> str:
    return f"{name}.{number}."


def play(name: str, events: list[Line], start: int, conditions: tuple[str, ...] = ()) -> Play:
    return Play(name, [(event["ts"] - start, json.dumps(event) + "\n") for event in events], conditions)


def adopt(written: Path, place: int, start: int, duration_ms: int, tables: Path) -> Play:
    """Takes over what `sim scenario --write` made. One whose tables do not tie it down moves to a place of its own."""
    name, own = written.name, written / "tables"
    events = [event for event in map(json.loads, (written / "input.jsonl").read_text().splitlines()) if "type" in event]
    if not own.exists():
        for event in events:
            event["lon"] = round(event["lon"] + place * APART_DEGREES, 7)
    adopted = play(name, events, start)
    if (own / "gtfs/trips.txt").exists():
        repeat_trips(own / "gtfs", name, adopted.rounds(duration_ms))
    if (own / "gtfs").exists():
        (own / "gtfs").rename(own / name)
    if own.exists():
        shutil.copytree(own, tables, dirs_exist_ok=True)
    return adopted


def repeat_trips(feed: Path, name: str, rounds: range) -> None:
    """Gives a timetable the trips of all rounds, since a replay knows only one version of a table."""
    for path in (feed / "trips.txt", feed / "stop_times.txt"):
        rows = list(csv.DictReader(path.read_text().splitlines()))
        with path.open("w", newline="") as file:
            table = csv.DictWriter(file, list(rows[0]))
            table.writeheader()
            for number, offset in enumerate(rounds):
                for row in rows:
                    times = {key: later(time, offset) for key, time in row.items() if key.endswith("_time") and time}
                    table.writerow(row | times | {"trip_id": prefix(name, number) + row["trip_id"]})


def later(clock: str, milliseconds: int) -> str:
    hours, minutes, seconds = map(int, clock.split(":"))
    total = hours * 3_600 + minutes * 60 + seconds + milliseconds // 1_000
    return f"{total // 3_600:02}:{total // 60 % 60:02}:{total % 60:02}"


def visitors(seed: int) -> Play:
    """Clients that stay only briefly, on bad connections. They also feed the networks that have no scenario."""
    events = sorted(visit(random.Random(seed)), key=lambda event: event["ts"])
    return play("visitors", events, 0, ("--outage-every=40s", "--outage-length=4s", "--address-change-every=20s"))


def visit(chance: random.Random) -> Iterator[Line]:
    nodes = [{"id": str(number), "lat": -22.8 + chance.uniform(0, 3e-4), "lon": -43.3} for number in range(VISITORS)]
    for node in nodes:
        phase = chance.randrange(5_000)
        yield {"type": "ShipDetails", "ts": phase, "id": node["id"], "imo": str(chance.randrange(10**6, 10**7))}
        for time in range(phase, VISIT_SECONDS * 1_000, 5_000):
            yield {"type": "MNLocationReport", "ts": time, **node}
    for time in range(0, VISIT_SECONDS * 1_000, 2_000):
        yield {"type": "GroupSighting", "ts": time, "nodes": nodes[: chance.randint(3, VISITORS)]}
