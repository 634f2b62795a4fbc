#!/usr/bin/env python3
"""Replays every real data file, and compares what Throng reads with a plain reading of the same file.

Usage: .ci/data.py THRONG FOLDER
"""

import csv
import json
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

Report = tuple[str, int, float, float]


@dataclass
class Data:
    read: Callable[[Path], Iterator[Report]]
    options: tuple[str, ...] = ()


def table(columns: tuple[int, int, int, int], layout: str | None = None) -> Callable[[Path], Iterator[Report]]:
    """The columns are those of id, time, latitude and longitude, from 1. With no layout, times are ISO 8601."""

    def millis(text: str) -> int:
        if text.isdigit():
            return int(text) // 1000
        time = datetime.strptime(text, layout) if layout else datetime.fromisoformat(text)
        return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)

    def read(path: Path) -> Iterator[Report]:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.reader(file):
                name, time, lat, lon = (row[column - 1] for column in columns)
                if time[:1].isdigit() and lat and lon:
                    yield name, millis(time), float(lat), float(lon)

    return read


def fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Those of a message of Protocol Buffers: whole numbers, and bytes for all else."""
    at = 0

    def varint() -> int:
        nonlocal at
        at += 1
        return message[at - 1] if message[at - 1] < 128 else message[at - 1] - 128 + (varint() << 7)

    while at < len(message):
        tag, wire = divmod(varint(), 8)
        if wire == 0:
            yield tag, varint()
        else:
            length = varint() if wire == 2 else {1: 8, 5: 4}[wire]
            at += length
            yield tag, message[at - length : at]


def gtfs_realtime(path: Path) -> Iterator[Report]:
    for entity in (entity for tag, entity in fields(path.read_bytes()) if tag == 2):
        vehicle = dict(fields(dict(fields(entity))[4]))
        position = dict(fields(vehicle[2]))
        lat, lon = struct.unpack("<ff", position[1] + position[2])
        yield dict(fields(vehicle[8]))[1].decode(), vehicle[5] * 1000, lat, lon


FILES = {
    "austin-capmetro/2017-04-18.csv": Data(table((1, 2, 6, 7))),
    "dublin-bus/siri.20130131.csv": Data(table((13, 1, 10, 9)), ("--columns", "id=13,ts=1,lat=10,lon=9")),
    "nyc-gtfsrt/nyc-vehicle-positions.pb": Data(gtfs_realtime),
    "nyharbor-ais/NYHarbor_2020_06_30_first_hour.csv": Data(table((4, 1, 3, 2))),
    "rio-brt/brt_data.csv": Data(table((1, 6, 4, 5)), ("--columns", "id=codigo,ts=dataHora")),
    "rio-bus-2015/onibus-2015.csv": Data(
        table((2, 1, 4, 5), "%m-%d-%Y %H:%M:%S"), ("--columns", "id=ordem", "--time-format", "%m-%d-%Y %H:%M:%S")
    ),
    "suez-ais/boat-positions.csv": Data(table((1, 2, 4, 3), "%d/%m/%Y %H:%M")),
}
FENCES = "geofences/Limite_Bairro.geojson"
BUSES = "rio-bus-2015/onibus-2015.csv"


def run(throng: str, path: Path, *options: str) -> list[Any]:
    done = subprocess.run([throng, "run", "--input", path, *options], capture_output=True, timeout=300)
    require(done.returncode == 0, f"{path}: {done.stderr.decode()}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def require(condition: bool, failure: str) -> None:
    if not condition:
        sys.exit(failure)


def reports(path: Path, data: Data) -> list[Report]:
    usable = (fix for fix in data.read(path) if fix[2:] != (0, 0) and abs(fix[2]) <= 90 and abs(fix[3]) <= 180)
    return sorted(usable, key=lambda report: report[1])


def check_positions(throng: str, path: Path, data: Data, scratch: Path) -> str:
    expected = reports(path, data)
    lines = run(throng, path, *data.options, "--emit", "MNLocationReport", "--sort-memory", "200kB")
    found = [tuple(line["event"][field] for field in ("id", "ts", "lat", "lon")) for line in lines]
    require(len(expected) > 1000 and found == expected, f"{path}: the reports are not those of a plain reading")

    copy = scratch / "copy.parquet"
    rules = ("--set", "CN=0", "--set", "D=300", "--set", "EVERY=1min", "--set", "MAX_AGE=2min")
    clusters = run(throng, path, *data.options, *rules)
    run(throng, path, *data.options, "--emit", "MNLocationReport", "--output", str(copy))
    require(bool(clusters), f"{path}: there are no clusters")
    require(run(throng, copy, *rules) == clusters, f"{path}: its copy as Parquet gives other clusters")
    return f"{len(found)} reports, {len(clusters)} lists of clusters"


def check_fences(throng: str, folder: Path, scratch: Path) -> str:
    """Places the first buses by counting the edges that a ray to the east crosses."""
    rules = scratch / "within.epl"
    rules.write_text(
        "insert into Within select r.id as id, f.BAIRRO as fence from MNLocationReport as r, fences as f "
        "where contains(f.geometry, r.lat, r.lon)"
    )
    options = (*FILES[BUSES].options, "--rules", str(rules), "--table", f"fences={folder / FENCES}")
    buses = reports(folder / BUSES, FILES[BUSES])[:100]
    found = {(line["event"]["id"], line["event"]["fence"]) for line in run(throng, folder / BUSES, *options)}
    expected = set()
    for feature in json.loads((folder / FENCES).read_bytes())["features"]:
        shape = feature["geometry"]
        polygons = shape["coordinates"] if shape["type"] == "MultiPolygon" else [shape["coordinates"]]
        edges = [(*a[:2], *b[:2]) for rings in polygons for ring in rings for a, b in pairwise(ring)]
        south, north = min(edge[1] for edge in edges), max(edge[1] for edge in edges)
        for name, _, y, x in (bus for bus in buses if south <= bus[2] <= north):
            if sum((y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0) for x0, y0, x1, y1 in edges) % 2:
                expected.add((name, feature["properties"]["BAIRRO"]))
    names = {bus[0] for bus in buses}
    require(len(expected) > 50 and {pair for pair in found if pair[0] in names} == expected, "buses are misplaced")
    return f"{len(found)} buses placed"


def main() -> None:
    throng, folder = sys.argv[1], Path(sys.argv[2])
    present = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() and path.suffix != ".md"}
    require(present == {*FILES, FENCES}, f"these files are missing, or have no check: {present ^ {*FILES, FENCES}}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in FILES.items():
            print(f"{name}: {check_positions(throng, folder / name, data, Path(scratch))}")
        print(f"{FENCES}: {check_fences(throng, folder, Path(scratch))}")


if __name__ == "__main__":
    main()
