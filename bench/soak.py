#!/usr/bin/env python3
"""Runs the whole library in one deployment, while clients come and go, roles are killed and the rules change.

It fails if `watch` or the stored results differ from a replay of the stored input; if an acknowledged event is not
stored; if a process ends by itself, stalls, or reports a flaw, a gap or a fault; if too few networks give results;
or if memory, file handles or disk do not level off. A run of under an hour may be too short to judge that, and says so.
It needs Linux.
"""

import argparse
import json
import os
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import TypeVar

from common import Failure, conclude, count, machine, options, print_header, print_row
from live import Line
from soak_compare import differences, results, sequences, spliced
from soak_rules import KNOBS, Knob
from soak_site import Site, now
from soak_traffic import Play, adopt, visitors
from soak_usage import Usage

# These are killed all along. `gateway-1` and `node-1` are spared, so that a slow leak has the whole run to show.
TWINS = ("gateway-2", "node-2")

# These have no twin, and so are killed only in the first share of the run.
LONERS, LONERS_SHARE = ("balancer-1", "console-1"), 1 / 3

VICTIMS = TWINS + LONERS

# At most, between the recovery from one disturbance and the next. A short run rests less, so as to have all kinds.
REST_MS, REST_SHARE = 40_000, 0.04

SAMPLE_SECONDS = 5

# For writing the scenarios and starting the roles. The timetable must know when the traffic begins.
PREPARATION_MS = 30_000

# Results are stored about a second after they are made.
STORING_MS = 10_000

# By then each network has had an episode. A shorter run needs results from half of them.
ALL_NETWORKS_MINUTES = 45

Item = TypeVar("Item")


def deck(chance: random.Random, items: Sequence[Item]) -> Iterator[Item]:
    """Deals all in a random order, again and again."""
    while True:
        yield from chance.sample(items, len(items))


class Soak:
    def __init__(self, site: Site, seed: int, minutes: int) -> None:
        self.site, self.seed, self.minutes = site, seed, minutes
        self.start = (now() + PREPARATION_MS) // 1_000 * 1_000
        self.end = self.start + minutes * 60_000
        self.stopping = Event()
        self.kills: Counter[str] = Counter()
        self.turns: dict[Knob, list[int]] = {knob: [] for knob in KNOBS}
        self.recoveries: list[float] = []
        self.troubles: set[str] = set()
        self.plays = [*self.scenarios(), visitors(seed)]
        self.inputs = sorted({json.loads(line)["type"] for play in self.plays for _, line in play.lines})
        self.exported = 0

    def scenarios(self) -> Iterator[Play]:
        names = [network["name"] for network in self.site.library if network["scenario"]]
        with TemporaryDirectory() as scratch:
            for place, name in enumerate(names, 1):
                written = Path(scratch, name)
                self.site.ask(
                    "sim", "scenario", name, f"--seed={self.seed}", f"--start={self.start}", f"--write={written}"
                )
                yield adopt(written, place, self.start, self.end - self.start, self.site.repository / "tables")

    def run(self, usage: Usage) -> None:
        self.site.configure(turned=[])
        with ExitStack() as stack:
            self.site.start(stack)
            gateways = self.site.status()["gateways"]
            # Given these, simulators stay out of the DDS domain, which holds only 13 processes on loopback.
            entrance = [f"--gateway={gateway['address']}" for gateway in gateways]
            entrance.append(f"--fingerprint={gateways[0]['fingerprint']}")
            pool = stack.enter_context(ThreadPoolExecutor(len(self.plays) + 1))
            stack.callback(self.stopping.set)
            tasks = [pool.submit(self.perform, play, entrance) for play in self.plays]
            tasks.append(pool.submit(self.sample, usage))
            self.disturb(tasks)
            for task in tasks:
                task.result()
            self.end = now()
            self.take_stock(self.site.settled(self.end + STORING_MS))

    def waits_until(self, time: int) -> bool:
        return not self.stopping.wait(max(0, time - now()) / 1_000)

    def perform(self, play: Play, entrance: list[str]) -> None:
        name, script = f"sim-{play.name}", self.site.folder / f"sim-{play.name}.jsonl"
        for number, offset in enumerate(play.rounds(self.end - self.start)):
            first = self.start + offset + play.lines[0][0]
            if not self.waits_until(first):
                return
            # One that begins late still ends in time.
            text = play.script(number, play.lines[0][0] + self.end - max(first, now()))
            if not text:
                return
            script.write_text(text)
            words = ["sim", "replay", f"--input={script}", f"--seed={self.seed + number}", *play.conditions, *entrance]
            with self.site.running(name, *words) as process:
                while process.poll() is None:
                    if self.stopping.wait(0.5):
                        return
            self.site.expect_success(name, process)

    def sample(self, usage: Usage) -> None:
        for due in range(self.start, self.end + 1, SAMPLE_SECONDS * 1_000):
            if self.waits_until(due):
                usage.sample((now() - self.start) / 1_000, self.site.processes(), self.site.repository / "data")

    def disturb(self, tasks: list[Future[None]]) -> None:
        chance = random.Random(self.seed)
        early_victims, late_victims, knobs = deck(chance, VICTIMS), deck(chance, TWINS), deck(chance, KNOBS)
        # How many roles to kill, and whether the rules change meanwhile.
        plans = deck(chance, [(1, False), (1, False), (2, False), (0, True), (1, True)])
        loners_until = self.start + LONERS_SHARE * (self.end - self.start)
        longest_rest = min(REST_MS, REST_SHARE * (self.end - self.start))
        self.waits_until(self.start)
        while (due := now() + round(chance.uniform(0, longest_rest))) < self.end:
            self.waits_until(due)
            for task in tasks:
                if task.done():
                    task.result()
            (killed, changes), delay = next(plans), chance.uniform(0, 4)
            victims = early_victims if now() < loners_until else late_victims
            names = sorted({next(victims) for _ in range(killed)})
            self.take_stock(self.strike(names, next(knobs) if changes else None, delay))

    def strike(self, victims: list[str], knob: Knob | None, delay: float) -> Line:
        """Turns the knob, kills the victims after the delay, and waits until the deployment has got over that."""
        before, began = self.site.status(), now()
        if knob:
            self.tell(f"turns {knob.parameter}")
            self.site.configure([other for other in KNOBS if (len(self.turns[other]) + (other == knob)) % 2])
            time.sleep(delay)
        for name in victims:
            self.tell(f"kills {name}")
            os.kill(self.site.processes()[name], signal.SIGKILL)
            self.kills[name] += 1
        struck = now()
        if knob:
            old = before["rules"]["version"]
            changed = self.site.status_when("new rules", lambda it: it["rules"] and it["rules"]["version"] != old)
            self.turns[knob].append(changed["rules"]["since"])
            struck = max(struck, changed["rules"]["since"])
            self.tell(f"the new rules run since {changed['rules']['since']}")
        status = self.site.settled(struck)
        self.recoveries.append((now() - began) / 1_000)
        return status

    def take_stock(self, status: Line) -> None:
        """Notes what is amiss, and copies what the store has got since the last time, before that expires."""
        self.troubles.update(f"a flaw: {flaw['text']}" for flaw in status["flaws"])
        for role in ("gateways", "nodes", "balancers", "couriers", "consoles", "tables"):
            for member in status[role]:
                signs = [sign for sign in ("fault", "faults", "gaps", "dropped", "refused") if member.get(sign)]
                self.troubles.update(f"{member['name']} has {sign}: {member[sign]}" for sign in signs)
        until = status["checkpoint"] - STORING_MS
        if until > self.exported:
            span = [f"--from={self.exported}"] * bool(self.exported) + [f"--to={until}"]
            self.site.complete("input", "export", *self.inputs, "--on-time", *span)
            self.site.complete("stored", "export", *self.site.outputs, *span)
            self.exported = until

    def tell(self, text: str) -> None:
        with (self.site.folder / "soak.log").open("a") as log:
            print(f"{time.strftime('%H:%M:%S', time.gmtime())} {text}", file=log)

    def judge_input(self) -> Iterator[str]:
        outs = [path.read_text() for path in self.site.folder.glob("sim-*.out")]
        summaries = [json.loads(line) for out in outs for line in out.splitlines()]
        clients, on_time, late = (sum(it[key] for it in summaries) for key in ("connected", "on_time", "late"))
        stored = sum(1 for _ in results(self.site.folder / "input.out"))
        print_header("Minutes", "Clients", "Events on time", "Late", "Kills", "Changes of rules", "Longest recovery")
        changes = sum(map(len, self.turns.values()))
        longest = f"{max(self.recoveries, default=0):.0f} s"
        print_row(self.minutes, clients, stored, late, self.kills.total(), changes, longest)
        # A retry may be told that it is late, when its first try was on time at a gateway that was then killed.
        if not on_time <= stored <= on_time + late:
            yield f"clients were told of {on_time} events on time and {late} late, but {stored} are stored as on time"
        if refused := sum(summary["refused"] for summary in summaries):
            yield f"{refused} events were refused"
        if not changes:
            yield "the rules never changed"
        if spared := set(VICTIMS) - set(self.kills):
            yield f"the run was too short to kill {', '.join(sorted(spared))}"

    def judge_output(self) -> Iterator[str]:
        folder = self.site.folder
        (folder / "end.jsonl").write_text(json.dumps({"ts": self.end}) + "\n")
        replay = ["run", "--strict", f"--input={folder / 'input.out'}", f"--input={folder / 'end.jsonl'}"]
        self.site.configure(turned=[])
        self.site.complete("plain", *replay)
        self.site.configure(turned=KNOBS)
        self.site.complete("turned", *replay, *(f"--emit={knob.output}" for knob in KNOBS))
        plain, turned = (sequences(folder / f"{name}.out", self.end) for name in ("plain", "turned"))
        expected = spliced(plain, turned, self.turns)
        yield from differences("`watch`", sequences(folder / "watch.out", self.end), expected)
        yield from differences("`export`", sequences(folder / "stored.out", self.end), expected)
        if all(expected[knob.output] == plain[knob.output] for knob in KNOBS):
            yield "no change of the rules changed a result"

        counts = Counter(result.kind for sequence in expected.values() for result in sequence)
        print_header("Network", "Results", "Outputs that had some")
        silent = []
        for network in self.site.library:
            numbers = [counts[output] for output in network["outputs"]]
            print_row(network["name"], sum(numbers), f"{sum(map(bool, numbers))} of {len(numbers)}")
            silent += [] if any(numbers) else [network["name"]]
        if len(silent) > (0 if self.minutes >= ALL_NETWORKS_MINUTES else len(self.site.library) // 2):
            yield f"no results came from {', '.join(silent)}"

    def judge_processes(self) -> Iterator[str]:
        yield from sorted(self.troubles)
        lines = self.site.log("up").splitlines()
        ends = [line for line in lines if "starting it again" in line]
        if len(ends) != self.kills.total():
            yield f"{self.kills.total()} roles were killed, but {len(ends)} ended:\n" + "\n".join(ends)
        yield from (line for line in lines if "panicked" in line)
        yield from (f"`watch` said: {line}" for line in self.site.log("watch").splitlines() if "warning" in line)


def soak(arguments: argparse.Namespace, folder: Path) -> list[str]:
    print(f"{machine()}\n", flush=True)
    trial = Soak(Site(arguments.binary, folder), arguments.seed, arguments.minutes)
    with (folder / "samples.csv").open("w", buffering=1, newline="") as file:
        usage = Usage(file)
        trial.run(usage)
    misses = [*trial.judge_processes(), *trial.judge_input()]
    print()
    misses += usage.report()
    print()
    return [*misses, *trial.judge_output()]


def main() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("--minutes", type=count, default=60, help="default: 60")
    parser.add_argument("--seed", type=count, default=1, help="of the traffic and the disturbances (default: 1)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for logs, results and samples.csv")
    arguments = parser.parse_args()
    if arguments.keep is None:
        with TemporaryDirectory(prefix="throng-soak-") as name:
            return soak(arguments, Path(name))
    try:
        arguments.keep.mkdir(parents=True)
    except OSError as error:
        raise Failure(f"--keep {arguments.keep}: {error.strerror}") from None
    return soak(arguments, arguments.keep.resolve())


if __name__ == "__main__":
    conclude(main)
