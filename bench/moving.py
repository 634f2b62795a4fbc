#!/usr/bin/env python3
"""Moving queries on traffic from SUMO: how complete their results are, and how long a switch takes.

It needs SUMO, and matplotlib from requirements.txt. docs/moving-evaluation.md tells the method.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

import moving_plots
from common import CHECKOUT, Failure, binary, conclude, count, options, print_header, print_row, run_experiments
from moving_traffic import BERLIN, Traffic, call, downtown, simulate

MODES = ("zero", "eager-oracle", "eager", "lazy")

# The share of eager switches that must have no delay.
PROMPT = 0.8


@dataclass(frozen=True)
class Trial:
    """As the driver takes it. The defaults are the paper's, which names no quality: that is Throng's default."""

    mode: str
    radius: int = 500
    sensitivity: int = 100
    quality: float = 0.9
    graphs: int = 4
    every: int = 1
    processing: str = "4000-4000"

    def __str__(self) -> str:
        # The ideal case has a graph at each fix, exactly there, at no cost.
        ideal = replace(self, sensitivity=1, quality=1, processing="0-0")
        return ",".join(map(str, astuple(ideal if self.mode == "zero" else self)))


@dataclass(frozen=True)
class Outcome:
    users: int
    completeness: float
    effectiveness: float
    # How many switches had each delay in milliseconds, and how many graphs each processing time in microseconds.
    delays: dict[int, int]
    took: dict[int, int]
    fresh: int
    holds: int
    started: int
    # Those that real graphs read, in all.
    events: int = 0

    def share(self, part: int) -> float:
        """Of all switches."""
        return part / sum(self.delays.values())

    @property
    def prompt(self) -> float:
        return self.share(self.delays.get(0, 0))


def quantile(counts: dict[int, int], share: float) -> int:
    values = [value for value, times in counts.items() for _ in range(times)]
    return values[int(share * len(values))]


@cache
def traffic_of(town: str, work: Path) -> Traffic:
    folder = work / town
    folder.mkdir()
    traffic = simulate(downtown(folder), folder, 900) if town == "downtown" else simulate(BERLIN, folder, 950)
    print(f"{town}: {len({fix[1] for fix in traffic.fixes})} vehicles, {len(traffic.fixes):,} fixes\n")
    return traffic


def drive(driver: Path, traffic: Traffic, trials: Iterable[Trial], processes: int) -> dict[Trial, Outcome]:
    trials = list(trials)
    names = sorted(set(map(str, trials)))
    parts = [names[first::processes] for first in range(min(processes, len(names)))]
    with ThreadPoolExecutor(processes) as pool:
        outputs = pool.map(lambda part: call([driver, traffic.csv, "repo", *part], traffic.folder), parts)
    outcomes = {}
    for part, output in zip(parts, outputs, strict=True):
        for name, fields in zip(part, map(json.loads, output.splitlines()), strict=True):
            outcomes[name] = Outcome(**fields | {"delays": dict(fields["delays"]), "took": dict(fields["took"])})
    return {trial: outcomes[str(trial)] for trial in trials}


def completeness(arguments: argparse.Namespace) -> list[str]:
    """The paper's figures 8 to 10."""
    traffic = traffic_of("downtown", arguments.work)
    base = Trial("", every=arguments.every)
    sweeps: dict[tuple[str, str], dict[int, Trial]] = {
        ("sensitivity", "Location sensitivity (m)"): {
            metres: replace(base, sensitivity=metres) for metres in (25, 50, 100, 150, 200, 300)
        },
        ("processing", "Processing time (s)"): {
            seconds: replace(base, processing=f"{seconds}000-{seconds}000") for seconds in (0, 2, 4, 6, 8, 10)
        },
        ("radius", "Spatial interest (m)"): {
            metres: replace(base, radius=metres) for metres in (100, 200, 300, 500, 750, 1000)
        },
    }
    trials = [replace(trial, mode=mode) for sweep in sweeps.values() for trial in sweep.values() for mode in MODES]
    outcomes = drive(arguments.driver, traffic, trials, os.cpu_count() or 1)
    print_header("Varied", "Value", *MODES, "eager: no delay")
    for (name, label), sweep in sweeps.items():
        lines = {mode: [outcomes[replace(trial, mode=mode)].completeness for trial in sweep.values()] for mode in MODES}
        moving_plots.completeness(arguments.plots / f"moving-{name}.png", label, list(sweep), lines)
        for (value, trial), *means in zip(sweep.items(), *lines.values(), strict=True):
            prompt = outcomes[replace(trial, mode="eager")].prompt
            print_row(label, value, *(f"{mean:.3f}" for mean in means), f"{prompt:.1%}")
    return []


def switches(arguments: argparse.Namespace) -> list[str]:
    """The paper's figure 11, and both targets, with every vehicle as a user."""
    eager = Trial("eager", processing="1000-3000")
    others = [replace(eager, mode=mode) for mode in ("lazy", "eager-oracle", "eager-route")]
    variants = [replace(eager, graphs=1), replace(eager, quality=0.8), replace(eager, quality=0.95)]
    slow = [Trial(mode) for mode in MODES]
    misses = []
    for town, trials in ("downtown", [eager, *others, *variants, *slow]), ("berlin", [eager, others[0], *slow[2:]]):
        outcomes = drive(arguments.driver, traffic_of(town, arguments.work), trials, os.cpu_count() or 1)
        titles = "Switches", "No delay", "Fresh", "Completeness", "Effectiveness", "Graphs a switch", "Shared"
        print_header("Mode", "Processing (ms)", "Quality", "Graphs", *titles)
        for trial, it in outcomes.items():
            mode, _, _, quality, graphs, _, processing = str(trial).split(",")
            switched = f"{sum(it.delays.values()):,}", f"{it.prompt:.1%}", f"{it.share(it.fresh):.1%}"
            means = f"{it.completeness:.3f}", f"{it.effectiveness:.3f}"
            held = f"{it.share(it.holds):.1f}", f"{1 - it.started / it.holds:.0%}"
            print_row(mode, processing, quality, graphs, *switched, *means, *held)
        print()
        if outcomes[eager].prompt <= PROMPT:
            misses.append(f"in {town}, only {outcomes[eager].prompt:.1%} of eager switches have no delay")
        if outcomes[Trial("eager")].completeness <= outcomes[Trial("lazy")].completeness:
            misses.append(f"in {town}, eager is no more complete than lazy")
        if town == "downtown":
            lines = {trial.mode: outcomes[trial].delays for trial in (others[1], eager, others[0])}
            moving_plots.timeliness(arguments.plots / "moving-delay.png", lines)
    return misses


def real(arguments: argparse.Namespace) -> list[str]:
    """Each graph really runs `clusters` on its stored events, one at a time."""
    traffic = traffic_of("downtown", arguments.work)
    store(arguments.binary, traffic)
    trials = [Trial(mode, every=10 * arguments.every, processing="clusters") for mode in MODES[1:]]
    titles = "Graphs", "Events each", "Processing p50", "p99", "No delay", "Delay p50", "p99", "Completeness"
    print_header("Mode", "Users", *titles)
    for trial, it in drive(arguments.driver, traffic, trials, 1).items():
        took = (f"{quantile(it.took, share) / 1000:.1f} ms" for share in (0.5, 0.99))
        delays = (f"{quantile(it.delays, share)} ms" for share in (0.5, 0.99))
        graphs = f"{it.holds:,}", f"{it.events // it.holds:,}"
        print_row(trial.mode, it.users, *graphs, *took, f"{it.prompt:.1%}", *delays, f"{it.completeness:.3f}")
    return []


def store(throng: Path, traffic: Traffic) -> None:
    """Imports SUMO's own file, and holds what Throng read against our reading of it."""
    call([throng, "init", "repo"], traffic.folder)
    repository, file = ["--repo", "repo"], ["--input", str(traffic.xml)]
    call([throng, "import", *repository, *file], traffic.folder)
    lines = call([throng, "export", "MNLocationReport", *repository], traffic.folder).splitlines()
    events = (json.loads(line)["event"] for line in lines)
    if [(event["ts"], event["id"], event["lat"], event["lon"]) for event in events] != traffic.fixes:
        raise Failure("the stored events are not those that SUMO wrote")
    rules = [*repository, "--use", "clusters", "--set", "CN=3"]
    clusters = call([throng, "run", *rules, *file], traffic.folder)
    if not clusters or clusters != call([throng, "query", *rules], traffic.folder):
        raise Failure("`run` on SUMO's file finds no clusters, or others than `query` does")


def main() -> list[str]:
    parser = options(__doc__)
    default = "target/release/examples/moving_driver"
    parser.add_argument("--driver", type=binary, default=str(CHECKOUT / default), help=f"default: {default}")
    parser.add_argument("--plots", type=Path, default=CHECKOUT / "docs", help="the folder for them (default: docs)")
    every = "one vehicle in this many is a user for `completeness`, and a tenth of those for `real` (default: 3)"
    parser.add_argument("--every", type=count, default=3, help=every)
    with tempfile.TemporaryDirectory() as work:
        parser.set_defaults(work=Path(work))
        return run_experiments(parser, switches, completeness, real)


if __name__ == "__main__":
    conclude(main)
