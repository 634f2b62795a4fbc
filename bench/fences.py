#!/usr/bin/env python3
"""Times the network `geofence` on 100,000 fences, against the lookups alone in Shapely's STRtree.

Throng is timed from start to exit: it reads the fences and the reports, follows each node, and writes its entries and
exits. Shapely's time is only that of finding the fences of each point. Its points and its tree are made beforehand, and
it gets the quicker of two ways. The two take turns. It fails unless Throng's entries and exits are those that follow
from Shapely's lookups, at 500,000 reports a second and twice Shapely's speed.
"""

import json
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import shapely  # type: ignore[import-not-found, import-untyped, unused-ignore]
from common import conclude, count, machine, measure, options, print_header, print_row
from fence_traffic import Region, write_reports
from numpy.typing import NDArray

LEAST_RATE = 500_000
LEAST_RATIO = 2

Whole = NDArray[np.int64]
# Its type, time, node and fence.
Crossing = tuple[str, int, int, int]


def look_up(tree: shapely.STRtree, points: NDArray[np.object_], fixes: NDArray[np.float64]) -> tuple[float, Whole]:
    """Gives the seconds of the quicker way, and the pairs of a report and a fence that holds it."""
    began = time.perf_counter()
    pairs = tree.query(points, predicate="intersects")
    between = time.perf_counter()
    reports, fences = tree.query(points)
    shapely.intersects_xy(tree.geometries[fences], fixes[reports, 0], fixes[reports, 1])
    return min(between - began, time.perf_counter() - between), pairs


def crossings(pairs: Whole, nodes: Whole, times: Whole) -> set[Crossing]:
    """A node enters a fence that did not hold its previous fix, and leaves one that does not hold its next."""
    by_node = np.argsort(nodes, kind="stable")
    same = nodes[by_node[1:]] == nodes[by_node[:-1]]
    previous, following = np.full((2, len(nodes)), -1)
    previous[by_node[1:][same]], following[by_node[:-1][same]] = by_node[:-1][same], by_node[1:][same]
    held, found = set(zip(*pairs.tolist(), strict=True)), set()
    for report, fence in held:
        if (previous[report], fence) not in held:
            found.add(("FenceEntered", int(times[report]), int(nodes[report]), fence))
        if following[report] >= 0 and (following[report], fence) not in held:
            found.add(("FenceExited", int(times[following[report]]), int(nodes[report]), fence))
    return found


def printed(path: Path) -> list[Crossing]:
    lines = map(json.loads, path.read_text().splitlines())
    return [(line["type"], line["at"], int(line["event"]["id"]), int(line["event"]["fence"])) for line in lines]


def benchmark() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("--fences", type=count, default=100_000, help="default: 100,000")
    parser.add_argument("--nodes", type=count, default=20_000, help="default: 20,000")
    parser.add_argument("--reports", type=count, default=250, help="of each node (default: 250)")
    parser.add_argument("--runs", type=count, default=3, help="default: 3")
    arguments = parser.parse_args()
    region = Region(arguments.fences, seed=1)
    nodes, times, fixes = region.drive(arguments.nodes, arguments.reports)
    with TemporaryDirectory(prefix="throng-bench-") as scratch:
        fences, reports, output = (Path(scratch) / name for name in ("fences.geojson", "reports.csv", "out.jsonl"))
        region.write_fences(fences)
        write_reports(reports, nodes, times, fixes)
        shapes = [shapely.geometry.shape(one["geometry"]) for one in json.loads(fences.read_text())["features"]]
        shapely.prepare(shapes)
        tree, points = shapely.STRtree(shapes), shapely.points(fixes)
        run = [arguments.binary, "run", "--use", "geofence", "--input", reports, "--set", f"FENCES={fences}"]
        contract = [*run, "--set", "MARGIN=0", "--emit", "FenceEntered", "--emit", "FenceExited"]
        theirs, ours, whole = [], [], []
        for _ in range(arguments.runs):
            seconds, pairs = look_up(tree, points, fixes)
            theirs.append(seconds)
            whole.append(measure(run, output).seconds)
            ours.append(measure(contract, output).seconds)
        found = printed(output)
    print(f"{machine()}; {len(nodes):,} reports, {pairs.shape[1]:,} in a fence; {len(found):,} entries and exits\n")
    print_header("Work", "Time", "Reports a second", "Ratio")
    ratios = {}
    for name, runs in [
        ("Shapely, lookups", theirs),
        ("Throng, entries and exits", ours),
        ("Throng, all outputs", whole),
    ]:
        ratios[name] = median(peer / own for peer, own in zip(theirs, runs, strict=True))
        print_row(name, f"{median(runs):.2f} s", f"{len(nodes) / median(runs):,.0f}", f"{ratios[name]:.1f}")
    faults = {
        "the outputs differ": sorted(found) != sorted(crossings(pairs, nodes, times)),
        f"under {LEAST_RATE:,} reports a second": len(nodes) / median(ours) < LEAST_RATE,
        f"under {LEAST_RATIO} times Shapely's speed": ratios["Throng, entries and exits"] < LEAST_RATIO,
    }
    return [fault for fault, holds in faults.items() if holds]


if __name__ == "__main__":
    conclude(benchmark)
