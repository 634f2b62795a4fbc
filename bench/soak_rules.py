"""The soak's settings, and the changes that it makes to the rules."""

import json
from collections.abc import Collection
from dataclasses import dataclass

# Nothing is kept for longer, be it state, logs or history. So by then all should have stopped growing.
MEMORY_MINUTES = 10

LONG = f"{MEMORY_MINUTES}min"

HOST = f"""
[console]
max_recent = "4MB"
position_age = "2min"
[downlink]
position_age = "2min"
[storage]
retention = "{LONG}"
[balancer]
warm_up = "{LONG}"
patience = "60s"
"""

PARAMETERS = {
    "bunching.LOOK_BACK": LONG,
    "clusters.LIFECYCLE": "true",
    "deja_vu.LONGEST": "45s",
    "deja_vu.LOOK_BACK": "60s",
    "geofence.FORGET": LONG,
    "groups.MIN_TIME": "10s",
    "rfid-library.LONGEST_LOAN": LONG,
    "schedule.GTFS": "tables/schedule",
    "schedule.TRIP_TIMEOUT": LONG,
    "stop-crowding.GTFS": "tables/stop-crowding",
    "tracker-health.FORGET": LONG,
}


@dataclass(frozen=True)
class Knob:
    """A parameter that is turned between two values while the rules run.

    It reaches one output, and feeds no unchanged statement that has state, which would keep what the old rules made.
    Its horizon is within the warm-up. So at any time the output is that of a replay with the value of that time.
    """

    parameter: str
    values: tuple[str, str]
    output: str
    # A switch comes after the timers of its millisecond, and before the input.
    is_timed: bool


KNOBS = (
    Knob("motion.EVERY", ("30s", "20s"), "Motion", is_timed=True),
    Knob("chasing.PLACE_EVERY", ("2s", "3s"), "PersonPlace", is_timed=True),
    Knob("chasing.CHASE_OVER", ("30s", "2s"), "Chase", is_timed=False),
    Knob("deja_vu.NEAR", ("100 m", "40 m"), "DejaVu", is_timed=False),
)


def settings(networks: Collection[str], turned: Collection[Knob]) -> str:
    parameters = PARAMETERS | {knob.parameter: knob.values[knob in turned] for knob in KNOBS}
    lines = [f"parameters.{name} = {json.dumps(value)}\n" for name, value in parameters.items()]
    return f"version = 1\nnetworks = {json.dumps(list(networks))}\n{''.join(lines)}{HOST}"
