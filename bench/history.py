#!/usr/bin/env python3
"""Measures a query for 500 m and 60 s over stored reports, beside DuckDB on Parquet, and the size of a stored report.

10,000 vehicles drive through a city of 20 x 20 km, and each reports once a second. The smaller store holds the first
tenth of the larger one. Both programs count the reports and average their speed, and must agree.
"""

import json
import math
import random
import statistics
import subprocess
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

import duckdb  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np  # type: ignore[import-not-found, import-untyped, unused-ignore]
import pyarrow as pa  # type: ignore[import-not-found, import-untyped, unused-ignore]
import pyarrow.parquet as pq  # type: ignore[import-not-found, import-untyped, unused-ignore]
from common import Failure, conclude, count, options, print_header, print_row, run_experiments
from live import Deployment, deployment

VEHICLES, SIDE, LAT, LON, START = 10_000, 20_000, 48.0, 11.0, 1_700_000_000_000
EARTH_RADIUS = 6_371_008.8
NORTH = math.degrees(1 / EARTH_RADIUS)
EAST = NORTH / math.cos(math.radians(LAT))
RADIUS, SPAN_MS = 500, 60_000
TARGET_MS, TARGET_GROWTH, TARGET_BYTES = 20, 1.5, 40

RULE = """insert into Seen select count(*) as reports, avg(speed) as speed from MNLocationReport
output last every 1 day"""

# The box lets DuckDB pass over row groups, which the distance alone would not.
SQL = f"""select count(*), avg(speed) from {{table}}
where ts >= $start and ts < $start + {SPAN_MS}
  and lat between $lat - {RADIUS * NORTH * 1.01} and $lat + {RADIUS * NORTH * 1.01}
  and lon between $lon - {RADIUS * EAST * 1.01} and $lon + {RADIUS * EAST * 1.01}
  and 2 * {EARTH_RADIUS} * asin(sqrt(pow(sin(radians(lat - $lat) / 2), 2)
    + cos(radians(lat)) * cos(radians($lat)) * pow(sin(radians(lon - $lon) / 2), 2))) <= {RADIUS}"""

Answer = tuple[int, float]


class Question(NamedTuple):
    start: int
    lat: float
    lon: float


def minutes(seconds: int) -> Iterator[Any]:
    """Tables of reports in order of time, with the digits of a GPS receiver."""
    dice = np.random.default_rng(1)
    place, heading = dice.uniform(0, SIDE, (2, VEHICLES)), dice.uniform(0, 360, VEHICLES)
    speed, phase = dice.uniform(0, 15, VEHICLES), np.sort(dice.integers(0, 1_000, VEHICLES))
    ids = pa.array([f"vehicle-{number}" for number in dice.permutation(VEHICLES)])
    for first in range(0, seconds, 60):
        tables = []
        for second in range(first, min(first + 60, seconds)):
            heading = (heading + dice.normal(0, 8, VEHICLES)) % 360
            speed = np.clip(speed + dice.normal(0, 0.7, VEHICLES), 0, 25)
            place = (place + speed * np.stack([np.cos(np.radians(heading)), np.sin(np.radians(heading))])) % SIDE
            north, east = place + dice.normal(0, 3, (2, VEHICLES))
            columns = {"id": ids, "ts": START + 1_000 * second + phase}
            columns |= {"lat": np.round(LAT + north * NORTH, 7), "lon": np.round(LON + east * EAST, 7)}
            columns |= {"speed": np.round(speed, 2), "heading": np.round(heading, 1)}
            tables.append(pa.table(columns | {"accuracy": np.round(dice.uniform(3, 15, VEHICLES), 1)}))
        yield pa.concat_tables(tables)


def write(path: Path, reports: int, row_group: int, is_tiled: bool) -> None:
    """A tiled file has each minute in strips of 2.5 km, and those from west to east, as a careful user would."""
    with ExitStack() as stack:
        writer = None
        for table in minutes(reports // VEHICLES):
            writer = writer or stack.enter_context(pq.ParquetWriter(path, table.schema, compression="zstd"))
            strips = (table["lat"].to_numpy() - LAT) // (2_500 * NORTH)
            order = np.lexsort((table["lon"].to_numpy(), strips)) if is_tiled else np.arange(len(table))
            writer.write_table(table.take(order), row_group_size=row_group)


def over_http(live: Deployment) -> Callable[[Question], Answer]:
    live.throng("balancer")
    live.throng("gateway")
    live.throng("node")
    live.throng("console").await_start(lambda: bool(live.status()["consoles"]))
    connection = HTTPConnection(live.status()["consoles"][0]["url"].removeprefix("http://"))

    def ask(question: Question) -> Answer:
        area = {"near": f"{question.lat},{question.lon}", "radius": str(RADIUS)}
        body = {"rules": RULE, "from": question.start, "to": question.start + SPAN_MS, **area}
        connection.request("POST", "/api/v1/queries", json.dumps(body))
        text = connection.getresponse().read().decode()
        results = [line.removeprefix("data: ") for line in text.splitlines() if '"Seen"' in line]
        if not results:
            raise Failure(f"the query gave no result: {text}")
        return seen(results[-1])

    return ask


def by_command(live: Deployment) -> Callable[[Question], Answer]:
    (live.folder / "seen.epl").write_text(RULE)

    def ask(question: Question) -> Answer:
        where = [f"--near={question.lat},{question.lon},{RADIUS}", f"--repo={live.folder / 'repository'}"]
        when = [f"--from={question.start}", f"--to={question.start + SPAN_MS}"]
        command = [str(live.binary), "query", f"--rules={live.folder / 'seen.epl'}", *where, *when]
        return seen(subprocess.run(command, capture_output=True, text=True, check=True).stdout)

    return ask


def seen(line: str) -> Answer:
    event = json.loads(line)["event"]
    return event["reports"], event["speed"]


def with_duckdb(path: Path) -> Callable[[Question], Answer]:
    database = duckdb.connect()
    database.execute("set parquet_metadata_cache = true")
    sql = SQL.format(table=f"read_parquet('{path}')")

    def ask(question: Question) -> Answer:
        [(reports, speed)] = database.execute(sql, question._asdict()).fetchall()
        return reports, speed

    return ask


def stock(live: Deployment) -> tuple[int, int]:
    """The reports that are stored, and their bytes."""
    lines = [json.loads(line) for line in live.throng("history", "--json").results()]
    [reports] = [line for line in lines if line["type"] == "MNLocationReport"]
    return reports["events"], reports["bytes"]


def prepare(live: Deployment, reports: int) -> dict[str, tuple[Callable[[Question], Answer], float]]:
    """Each way to ask, with the bytes that it takes for a report."""
    plain, tiled = live.folder / "plain.parquet", live.folder / "tiled.parquet"
    write(plain, reports, 122_880, is_tiled=False)
    write(tiled, reports, 16_384, is_tiled=True)
    began = time.perf_counter()
    live.throng("import", input=plain).results(nominal_seconds=reports / 50_000)
    print(f"importing {reports:,} reports took {time.perf_counter() - began:.0f} s")
    if stock(live)[0] != reports:
        raise Failure("not all reports were stored")
    size = sum(file.stat().st_size for file in (live.folder / "repository/data/history").rglob("*")) / reports
    return {
        "Throng, over HTTP": (over_http(live), size),
        "`throng query`, a whole process": (by_command(live), size),
        "DuckDB, Parquet in order of time": (with_duckdb(plain), plain.stat().st_size / reports),
        "DuckDB, Parquet in tiles": (with_duckdb(tiled), tiled.stat().st_size / reports),
    }


def queries(arguments: Namespace) -> list[str]:
    """All ways and both sizes take turns, as the machine's speed may drift."""
    sizes, dice = [arguments.reports // 10, arguments.reports], random.Random(1)
    with ExitStack() as stack:
        ways = {size: prepare(stack.enter_context(deployment(arguments.binary)), size) for size in sizes}
        times: dict[tuple[str, int], list[float]] = {(way, size): [] for way in ways[sizes[0]] for size in sizes}
        found = []
        for size in sizes * arguments.queries:
            start = START + dice.randrange(size // VEHICLES * 1_000 - SPAN_MS)
            north, east = (dice.uniform(RADIUS, SIDE - RADIUS) for _ in range(2))
            question, answers = Question(start, LAT + north * NORTH, LON + east * EAST), []
            for way, (ask, _) in ways[size].items():
                began = time.perf_counter()
                answers.append(ask(question))
                times[way, size].append((time.perf_counter() - began) * 1_000)
            if any(reports != answers[0][0] or not math.isclose(speed, answers[0][1]) for reports, speed in answers):
                raise Failure(f"the answers to {question} differ: {answers}")
            found.append(answers[0][0])
    print(f"a query selects {statistics.mean(found):,.0f} reports on average\n")
    p99 = {key: statistics.quantiles(millis, n=100)[98] for key, millis in times.items()}
    print_header("Way", *(f"{size / 1e6:g} million: median, p99" for size in sizes), "Bytes a report")
    for way, (_, size_of_one) in ways[sizes[1]].items():
        cells = [f"{statistics.median(times[way, size]):.1f} ms, {p99[way, size]:.1f} ms" for size in sizes]
        print_row(way, *cells, f"{size_of_one:.1f}")
    way, (_, size_of_one) = next(iter(ways[sizes[1]].items()))
    checks = [
        (p99[way, sizes[1]] < TARGET_MS, f"p99 is not under {TARGET_MS} ms"),
        (p99[way, sizes[1]] < TARGET_GROWTH * p99[way, sizes[0]], "p99 grows by half or more"),
        (size_of_one < TARGET_BYTES, f"a report takes {TARGET_BYTES} bytes or more"),
    ]
    return [miss for is_met, miss in checks if not is_met]


def gateway(arguments: Namespace) -> list[str]:
    """Reports that come over the link also have a sender and a sequence number, and their packs begin small."""
    with deployment(arguments.binary) as live:
        live.up(gateways=1, nodes=1)
        live.throng("sim", "waypoint", nodes=5_000, period="5s", duration="60s").results(nominal_seconds=60)
        # The gateway packs the last of them.
        time.sleep(6)
        reports, size = stock(live)
    print(f"{reports:,} reports of 5,000 clients take {size / reports:.1f} bytes each")
    return [] if size / reports < TARGET_BYTES else [f"a report takes {TARGET_BYTES} bytes or more"]


def benchmark() -> list[str]:
    parser = options(__doc__)
    parser.add_argument("--reports", type=count, default=50_000_000, help="in the larger store (default: 50 million)")
    parser.add_argument("--queries", type=count, default=1_000, help="for each store (default: 1,000)")
    return run_experiments(parser, queries, gateway)


if __name__ == "__main__":
    conclude(benchmark)
