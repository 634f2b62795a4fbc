#!/usr/bin/env python3
"""Sends a message to mobile nodes with Cyclone DDS, and prints its outcomes as JSON lines.

It needs the package `cyclonedds`, and the types that `idlc -l py idl/downlink.idl` generates on its PYTHONPATH.
To reach a deployment on loopback, CYCLONEDDS_URI must name loopback.xml. docs/dds.md has the steps.
"""

import argparse
import json
import time
import uuid
from collections.abc import Iterator
from dataclasses import asdict

from cyclonedds.core import DDSStatus, Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration
from throng.downlink import Audience, Fate, Message, Outcome

POLL_SECONDS = 0.02
MAX_SAMPLES_IN_TAKE = 256
AUDIENCES = {"node": Audience.TO_NODE, "group": Audience.TO_GROUP, "area": Audience.TO_AREA, "all": Audience.TO_ALL}


def send(domain: int, topics: str, message: Message, seconds: float) -> Iterator[Outcome]:
    """The message's outcomes, until it is refused or each recipient has one. Raises TimeoutError after `seconds`."""
    deadline = time.monotonic() + seconds

    def pause(missing: str) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{missing} in {seconds} s")
        time.sleep(POLL_SECONDS)

    participant = DomainParticipant(domain)
    reliable = (Policy.Reliability.Reliable(duration(seconds=1)), Policy.History.KeepAll)
    messages = Topic(participant, f"{topics}/messages", Message)
    outcomes = Topic(participant, f"{topics}/outcomes", Outcome)
    writer = DataWriter(participant, messages, Qos(*reliable, Policy.Durability.Volatile))
    reader = DataReader(participant, outcomes, Qos(*reliable, Policy.Durability.TransientLocal))
    while not (
        writer.get_status_changes() & DDSStatus.PublicationMatched
        and reader.get_status_changes() & DDSStatus.SubscriptionMatched
    ):
        pause("the deployment was not found")
    writer.write(message)

    # ADDRESSED adds the recipients, and each other outcome settles one.
    addressed, unsettled = False, 0
    while not addressed or unsettled:
        pause("not all outcomes came")
        for outcome in reader.take(MAX_SAMPLES_IN_TAKE):
            if isinstance(outcome, Outcome) and outcome.name == message.name:
                yield outcome
                if outcome.fate == Fate.REFUSED:
                    return
                addressed |= outcome.fate == Fate.ADDRESSED
                unsettled += outcome.recipients if outcome.fate == Fate.ADDRESSED else -1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audience", choices=AUDIENCES)
    parser.add_argument("to", help="an id, a group's name, a shape in WKT or GeoJSON, or '' for all")
    parser.add_argument("body")
    parser.add_argument("--domain", type=int, default=0, help="bus.domain of `throng status --json`")
    parser.add_argument("--topics", default="throng/throng", help="bus.topics of `throng status --json`")
    parser.add_argument("--name", default=str(uuid.uuid4()), help="must be new, as a reader also gets old outcomes")
    parser.add_argument("--expires-in", type=int, default=0, metavar="MILLISECONDS")
    parser.add_argument("--wait", type=float, default=10, metavar="SECONDS")
    arguments = parser.parse_args()
    audience = AUDIENCES[arguments.audience]
    message = Message(arguments.name, audience, arguments.to, arguments.body, arguments.expires_in)
    try:
        for outcome in send(arguments.domain, arguments.topics, message, arguments.wait):
            print(json.dumps(asdict(outcome) | {"fate": outcome.fate.name}), flush=True)
    except TimeoutError as error:
        raise SystemExit(error) from error


if __name__ == "__main__":
    main()
