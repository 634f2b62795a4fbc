#!/usr/bin/env python3
"""Runs each network of the library on its scenario, and holds the results against the planted truth.

A result is right if an episode of its type is due at its time, and it has that episode's fields. Each episode takes one
result, so a repeat is wrong. Lists agree if they share two thirds of their union. It fails if a type's precision or
recall is under 0.95, or if seven slices change a result.
"""

import argparse
import json
import math
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from common import Command, Failure, conclude, options, print_header, print_row

TARGET = 0.95
METRES_IN_DEGREE = 111_195

Line = dict[str, Any]


def seeds(text: str) -> range:
    first, _, last = text.partition("..")
    return range(int(first), int(last or first) + 1)


def output(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise Failure(f"`{' '.join(map(str, command))}` failed\n{done.stderr}")
    return done.stdout


def agree(planted: object, found: object) -> bool:
    if isinstance(planted, list) and isinstance(found, list):
        return 3 * len(set(planted) & set(found)) >= 2 * len(set(planted) | set(found))
    return planted == found


def fits(episode: Line, result: Line) -> bool:
    event = result["event"]
    if episode["type"] != result["type"] or not episode["from"] <= result["at"] <= episode["to"]:
        return False
    if "near" in episode:
        lat, lon, metres = episode["near"]
        degrees = math.hypot(event["lat"] - lat, (event["lon"] - lon) * math.cos(math.radians(lat)))
        if degrees * METRES_IN_DEGREE > metres:
            return False
    return all(agree(value, event.get(name)) for name, value in episode["event"].items())


def pair_up(truth: list[Line], results: list[Line]) -> tuple[list[Line], list[Line]]:
    """Gives the episodes that were missed, and the results that are wrong."""
    missed, wrong = sorted(truth, key=lambda episode: episode["to"]), []
    for result in results:
        episode = next((episode for episode in missed if fits(episode, result)), None)
        if episode is None:
            wrong.append(result)
        else:
            missed.remove(episode)
    return missed, wrong


def trial(arguments: argparse.Namespace, network: str, seed: int, counts: dict[str, Counter[str]]) -> list[str]:
    """Only the types that the scenario plants are scored. A network's other outputs are levels, and no alerts."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / network
        terms = ["--seed", str(seed), "--noise", str(arguments.noise), "--loss", str(arguments.loss)]
        output([arguments.binary, "sim", "scenario", network, "--write", folder, *terms])
        if arguments.networks:
            (folder / "networks").symlink_to(arguments.networks.resolve())
        truth = [json.loads(line) for line in (folder / "truth.jsonl").read_text().splitlines()]
        kinds = sorted({episode["type"] for episode in truth})
        run = [arguments.binary, "run", "--repo", folder, "--input", folder / "input.jsonl"]
        run += [f"--set={value}" for value in arguments.set] + [f"--emit={kind}" for kind in kinds]
        printed = output(run)
        is_changed = seed in arguments.seeds[: arguments.sliced] and output([*run, "--slices", "7"]) != printed
    results = [json.loads(line) for line in printed.splitlines()]
    missed, wrong = pair_up(truth, results)
    for name, lines in [("planted", truth), ("found", results), ("missed", missed), ("wrong", wrong)]:
        for line in lines:
            counts[line["type"]][name] += 1
            if arguments.verbose and name in ("missed", "wrong"):
                print(f"seed {seed}, {name}: {json.dumps(line)[:300]}")
    return [f"{network}, seed {seed}: seven slices give other results"] if is_changed else []


def benchmark() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("only", nargs="*", metavar="NETWORK", help="default: all that have a scenario")
    parser.add_argument("--seeds", type=seeds, default="2001..2020", help="default: 2001..2020; tune on others")
    parser.add_argument("--sliced", type=int, default=2, help="how many seeds also run in seven slices (default: 2)")
    parser.add_argument("--noise", type=float, default=5, help="in metres (default: 5)")
    parser.add_argument("--loss", type=float, default=0.05, help="default: 0.05")
    parser.add_argument("--networks", type=Path, help="a folder of networks, in place of the library's")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="as for `throng run`")
    parser.add_argument("--verbose", action="store_true", help="list what was missed, and what was wrong")
    arguments = parser.parse_args()
    library = [] if arguments.only else json.loads(output([arguments.binary, "library", "--json"]))["networks"]
    misses = []
    print_header("Network", "Result", "Planted", "Found", "Precision", "Recall")
    for network in arguments.only or [network["name"] for network in library if network["scenario"]]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for seed in arguments.seeds:
            misses += trial(arguments, network, seed, counts)
        for kind, count in sorted(counts.items()):
            right = count["planted"] - count["missed"]
            shares = [right / max(count["found"], 1), right / count["planted"]]
            print_row(f"`{network}`", f"`{kind}`", count["planted"], count["found"], *(f"{s:.3f}" for s in shares))
            if min(shares) < TARGET:
                misses.append(f"{network}: {kind} is under {TARGET}")
    return misses


if __name__ == "__main__":
    conclude(benchmark)
