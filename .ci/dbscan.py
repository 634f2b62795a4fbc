#!/usr/bin/env python3
"""Holds the network `dense-areas` against scikit-learn's DBSCAN, at every instant of every real data file.

Cores and noise must be the same, and so must the areas of the cores. Seven slices must change nothing.

Usage: .ci/dbscan.py THRONG FOLDER
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy
from data import FILES, Data, Report, reports, require, run
from sklearn.cluster import DBSCAN  # type: ignore[import-untyped]

EARTH_RADIUS = 6_371_008.8
# Milliseconds between instants, and how long a report counts.
EVERY, MAX_AGE = 120_000, 300_000
# These ships lie far apart and seldom report, so times and distances are so many times as long.
SCALES = {"suez-ais/boat-positions.csv": 15}
# Each is EPS in metres, and MIN_POINTS.
SETTINGS = [(60, 3), (500, 5)]

# The nodes that are not noise, and the cores of each area.
Areas = tuple[set[str], set[frozenset[str]]]


def instants(fixes: list[Report], every: int, max_age: int) -> dict[int, dict[str, Report]]:
    """The live reports at each instant that has any, up to the first after the last report."""
    live: dict[int, dict[str, Report]] = defaultdict(dict)
    for fix in fixes:
        for instant in range((fix[1] // every + 1) * every, min(fix[1] + max_age, fixes[-1][1] + every + 1), every):
            live[instant][fix[0]] = fix
    return live


def by_scikit(live: dict[str, Report], eps: int, min_points: int) -> Areas:
    names, positions = list(live), numpy.radians([fix[2:] for fix in live.values()])
    fit = DBSCAN(eps=eps / EARTH_RADIUS, min_samples=min_points, metric="haversine").fit(positions)
    cores = defaultdict(set)
    for index in fit.core_sample_indices_:
        cores[fit.labels_[index]].add(names[index])
    members = {name for name, label in zip(names, fit.labels_, strict=True) if label >= 0}
    return members, set(map(frozenset, cores.values()))


def by_throng(throng: str, path: Path, data: Data, values: list[str]) -> dict[int, Areas]:
    options = [*data.options, "--use=dense-areas", "--emit=DenseMember", "--emit=DenseAreaSighting"]
    options += [f"--set={value}" for value in values]
    lines = run(throng, path, *options)
    require(run(throng, path, *options, "--slices=7") == lines, f"{path}: seven slices give other areas")
    cores = {(line["at"], line["event"]["id"]) for line in lines if line["event"].get("is_core")}
    found: dict[int, Areas] = defaultdict(lambda: (set(), set()))
    for line in lines:
        if line["type"] == "DenseAreaSighting":
            names = {node["id"] for node in line["event"]["nodes"]}
            found[line["at"]][0].update(names)
            found[line["at"]][1].add(frozenset(name for name in names if (line["at"], name) in cores))
    return found


def main() -> None:
    throng, folder = sys.argv[1], Path(sys.argv[2])
    for name, data in FILES.items():
        scale = SCALES.get(name, 1)
        live, areas = instants(reports(folder / name, data), EVERY * scale, MAX_AGE * scale), 0
        times = [f"EVERY={EVERY * scale}ms", f"MAX_AGE={MAX_AGE * scale}ms"]
        for eps, min_points in [(eps * scale, min_points) for eps, min_points in SETTINGS]:
            found = by_throng(throng, folder / name, data, [f"EPS={eps}", f"MIN_POINTS={min_points}", *times])
            for instant, nodes in live.items():
                expected = by_scikit(nodes, eps, min_points) if len(nodes) >= min_points else (set(), set())
                require(found.pop(instant, (set(), set())) == expected, f"{name}, EPS={eps}: they differ at {instant}")
                areas += len(expected[1])
            require(not found, f"{name}, EPS={eps}: there are areas at instants with no report")
        require(areas > 0, f"{name}: there are no areas to compare")
        print(f"{name}: {areas} areas at {len(live)} instants")


if __name__ == "__main__":
    main()
