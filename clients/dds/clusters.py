#!/usr/bin/env python3
"""Reports the positions of a small crowd with Cyclone DDS, and prints the clusters that Throng finds as JSON lines.

It needs the package `cyclonedds`, and the types that `idlc -l py` generates from `throng idl` on its PYTHONPATH.
To reach a deployment on loopback, CYCLONEDDS_URI must name loopback.xml. docs/dds.md has the steps.
"""

import argparse
import json
import time
from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

from cyclonedds.core import DDSStatus, Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration
from throng.events import ClusterList, MNLocationReport

POLL_SECONDS = 0.02
MAX_SAMPLES_IN_TAKE = 256
NANOSECONDS_PER_MILLISECOND = 1_000_000

# A writer that keeps all would block while a killed gateway stays matched.
UNCONFIRMED_REPORTS = 10_000

# A line of people, about a metre apart, on the beach of Copacabana.
LAT, LON, STEP = -22.9711, -43.1822, 0.00001


def report(**known: object) -> MNLocationReport:
    """Every other field is null, also one that an analyst has added."""
    return MNLocationReport(**{field.name: None for field in fields(MNLocationReport)} | known)


def find_clusters(domain: int, topics: str, people: int, seconds: float) -> Iterator[dict[str, Any]]:
    """Reports once, and then gives each list of clusters. Raises TimeoutError after `seconds`."""
    deadline = time.monotonic() + seconds

    def pause(missing: str) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{missing} in {seconds} s")
        time.sleep(POLL_SECONDS)

    participant = DomainParticipant(domain)
    reliable = Policy.Reliability.Reliable(duration(seconds=1))
    reports = Topic(participant, f"{topics}/in/MNLocationReport", MNLocationReport)
    lists = Topic(participant, f"{topics}/out/ClusterList", ClusterList)
    writer = DataWriter(participant, reports, Qos(reliable, Policy.History.KeepLast(UNCONFIRMED_REPORTS)))
    reader = DataReader(participant, lists, Qos(reliable, Policy.History.KeepAll))
    # What is written before the match goes nowhere. From its match on, the reader misses nothing.
    while not (
        writer.get_status_changes() & DDSStatus.PublicationMatched
        and reader.get_status_changes() & DDSStatus.SubscriptionMatched
    ):
        pause("the deployment was not found")

    now = time.time_ns() // NANOSECONDS_PER_MILLISECOND
    for number in range(people):
        writer.write(report(id=f"walker-{number}", ts=now, lat=LAT + number * STEP, lon=LON))
    while True:
        pause("too few lists of clusters came")
        for sample in reader.take(MAX_SAMPLES_IN_TAKE):
            # The other samples only tell that a writer has gone.
            if isinstance(sample, ClusterList):
                at = sample.sample_info.source_timestamp // NANOSECONDS_PER_MILLISECOND
                yield {"type": "ClusterList", "at": at, "event": asdict(sample)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--domain", type=int, default=0, help="bus.domain of `throng status --json`")
    parser.add_argument("--topics", default="throng/throng", help="bus.topics of `throng status --json`")
    parser.add_argument("--people", type=int, default=30)
    parser.add_argument("--lists", type=int, default=3, help="how many lists of clusters to print")
    parser.add_argument("--wait", type=float, default=20, metavar="SECONDS")
    arguments = parser.parse_args()
    found = find_clusters(arguments.domain, arguments.topics, arguments.people, arguments.wait)
    try:
        for _ in range(arguments.lists):
            print(json.dumps(next(found)), flush=True)
    except TimeoutError as error:
        raise SystemExit(error) from error


if __name__ == "__main__":
    main()
