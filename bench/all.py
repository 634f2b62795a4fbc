#!/usr/bin/env python3
"""Runs every benchmark that has a target for speed or size, beside its peers. It prints a table, and draws the plots.

Each part's figures are kept in the output folder, and replace only that part's, so parts can be run one at a time.
A part whose peer is not given is skipped. It fails if a part that it ran failed, gave an output that differs from its
peer's, or missed a target. Run this with a Python that has bench/requirements.txt installed, after
`cargo build --release --bins --example rules_driver`.
"""

import argparse
import json
import os
import shlex
import sys
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile

import all_plots
import cluster_job
import rules
from common import (
    CHECKOUT,
    FIGURES_VARIABLE,
    MISSED,
    Failure,
    Figure,
    child,
    conclude,
    machine,
    options,
    print_header,
    print_row,
)

SMALL_LAPS = ["--events", "50000", "--laps", "2", "--runs", "1"]


@dataclass(frozen=True)
class Part:
    script: str
    words: list[str]
    # What makes it small.
    trial: list[str]
    # The options of this script that it takes too. It is skipped unless each has a value.
    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """One run of a part."""

    command: str
    machine: str
    ended: str
    failure: str | None
    figures: list[Figure] = field(default_factory=list)


def cluster(*words: str, needs: tuple[str, ...] = ()) -> Part:
    return Part("cluster_job.py", list(words), ["--scale", "0.02", "--runs", "1"], ("reference", *needs))


def rule(name: str) -> Part:
    # Java is slowest to warm up where each of many statements has code of its own.
    laps = ["--laps", "60"] if len(rules.WORKLOADS[name]) > 1 else []
    return Part("rules.py", ["--only", name, *laps], SMALL_LAPS, ("driver", "esper"))


def live(name: str) -> Part:
    return Part("load.py", ["--only", "load", "--rules", name], ["--seconds", "40", "--rates", "50000"])


PARTS = {
    "cluster/scipy": cluster("--no-growth", "--peers", "SciPy"),
    "cluster/growth": cluster("--peers"),
    "cluster/duckdb": cluster("--no-growth", "--peers", "DuckDB"),
    "cluster/flink": cluster("--no-growth", "--peers", "Flink", needs=("flink",)),
    **{f"rules/{name}": rule(name) for name in rules.WORKLOADS},
    "threads": Part("threads.py", [], SMALL_LAPS, ("driver",)),
    "live/keyed": live("keyed"),
    "live/clusters": live("clusters"),
    "live/idle": Part("load.py", ["--only", "idle"], []),
}


def main() -> list[str]:
    arguments = parse_arguments()
    folder = arguments.output / "trial" if arguments.trial else arguments.output
    folder.mkdir(parents=True, exist_ok=True)
    kept = folder / "figures.json"
    outcomes, misses = read(kept), []
    for name, part in PARTS.items():
        is_chosen = arguments.only is None or not {name, group(name)}.isdisjoint(arguments.only)
        if is_chosen and not lacking(part, arguments):
            print(f"## {name}\n", flush=True)
            outcome = run(part, arguments)
            # Another run may have kept other parts in the meantime.
            outcomes = read(kept) | {name: outcome}
            kept.write_text(json.dumps({name: asdict(one) for name, one in outcomes.items()}, indent=1) + "\n")
            misses += [figure.miss() for figure in outcome.figures if not figure.is_met]
            misses += [f"{name}: {outcome.failure}"] if outcome.failure else []
            print()
    print_table(outcomes, arguments)
    figures = [figure for name in PARTS if name in outcomes for figure in outcomes[name].figures]
    if figures:
        all_plots.targets(folder / "targets.png", figures)
        all_plots.peers(folder / "peers.png", figures)
        print(f"\nThe figures and the plots are in {folder}.", flush=True)
    return misses


def parse_arguments() -> argparse.Namespace:
    parser = options(__doc__)
    names = sorted({*PARTS, *map(group, PARTS)})
    reference = cluster_job.REFERENCE if cluster_job.REFERENCE.is_dir() else None
    parser.add_argument("--driver", default=rules.DRIVER, help="default: target/release/examples/rules_driver")
    parser.add_argument("--reference", default=reference, metavar="DIR", help="as for cluster_job.py")
    parser.add_argument("--flink", metavar="CLASSPATH", help="as for cluster_job.py")
    parser.add_argument("--esper", metavar="CLASSPATH", help="as for rules.py")
    parser.add_argument(
        "--only",
        nargs="*",
        choices=names,
        metavar="PART",
        help=f"of {', '.join(names)}; with none, it shows what is kept (default: all)",
    )
    parser.add_argument(
        "--with",
        dest="extra",
        type=shlex.split,
        default=[],
        metavar="OPTIONS",
        help="for the script of each part that is run, as in --with='--runs 3'",
    )
    parser.add_argument("--trial", action="store_true", help="checks the setup on small work, whose figures stay apart")
    parser.add_argument(
        "--output", type=Path, default=CHECKOUT / "target/bench", metavar="DIR", help="default: target/bench"
    )
    return parser.parse_args()


def group(name: str) -> str:
    return name.partition("/")[0]


def lacking(part: Part, arguments: argparse.Namespace) -> list[str]:
    return [f"`--{option}`" for option in part.options if not getattr(arguments, option)]


def run(part: Part, arguments: argparse.Namespace) -> Outcome:
    words = [*part.words, *(part.trial if arguments.trial else []), *arguments.extra]
    paths = [f"--{option}={getattr(arguments, option)}" for option in ("binary", *part.options)]
    command = [sys.executable, CHECKOUT / "bench" / part.script, *paths, *words]
    with NamedTemporaryFile("r", prefix="throng-bench-") as lines:
        environment = os.environ | {FIGURES_VARIABLE: lines.name}
        with child(command, sys.stdout.fileno(), sys.stderr.fileno(), environment) as process:
            status = process.wait()
        figures = [Figure(**json.loads(line)) for line in lines]
    is_explained = status == 0 or (status == MISSED and not all(figure.is_met for figure in figures))
    failure = None if is_explained else f"{part.script} ended with status {status}"
    ended = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    return Outcome(shlex.join([part.script, *words]), machine(), ended, failure, figures)


def read(path: Path) -> dict[str, Outcome]:
    if not path.exists():
        return {}
    try:
        return {
            name: Outcome(**fields | {"figures": [Figure(**figure) for figure in fields["figures"]]})
            for name, fields in json.loads(path.read_text()).items()
        }
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise Failure(f"{path} is damaged ({error}); remove it to start afresh") from None


def print_table(outcomes: dict[str, Outcome], arguments: argparse.Namespace) -> None:
    print("## Targets\n")
    print_header("Part", "Figure", "Target", "Measured", "Met", "Note")
    for name, part in PARTS.items():
        if name not in outcomes:
            missing = " and ".join(lacking(part, arguments))
            print_row(name, "", "", "", "skipped" if missing else "not run", missing and f"It needs {missing}")
            continue
        for figure in outcomes[name].figures:
            cells = [f"{figure.bound} {figure.amount(figure.target)}", figure.amount(figure.measured)]
            print_row(name, figure.name, *cells, "yes" if figure.is_met else "NO", figure.fault or figure.note or "")
        if failure := outcomes[name].failure:
            print_row(name, "", "", "", "FAILED", failure)
    if outcomes:
        print()
        print_header("Part", "Command", "Machine", "Ended")
        for name in filter(outcomes.__contains__, PARTS):
            print_row(name, f"`{outcomes[name].command}`", outcomes[name].machine, outcomes[name].ended)


if __name__ == "__main__":
    conclude(main)
