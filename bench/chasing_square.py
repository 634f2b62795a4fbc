"""The people and the cameras of the chasing experiment in the paper on Distributed Constraint Processing."""

import cmath
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

# In metres, seconds and radians. Places are complex numbers.
SIDE, CAMERAS, CAMERA_RANGE, VIEW, FRAME = 300, 200, 40, math.pi / 2, 0.5
TOP_SPEED, RUN_SPEED, GUARD_SPEED = 7, 5, 10

# The paper does not say how near a guard comes.
ON_THE_HEELS = 2


@dataclass
class Walker:
    """Goes from one random place to the next, each time at a new speed and with no pause."""

    place: complex
    goal: complex
    speed: float

    def step(self, random: Random) -> None:
        if self.place == self.goal:
            self.goal, self.speed = anywhere(random), random.uniform(0, TOP_SPEED)
        self.place = towards(self.place, self.goal, self.speed * FRAME)


def anywhere(random: Random) -> complex:
    return complex(random.uniform(0, SIDE), random.uniform(0, SIDE))


def towards(place: complex, goal: complex, metres: float) -> complex:
    gap = abs(goal - place)
    return goal if gap <= metres else place + (goal - place) * metres / gap


def frames(random: Random, people: int) -> Iterator[list[complex]]:
    """Everyone's place in each frame. The first is the guard, who follows the nearest runner until that one slows."""
    guard, quarry = anywhere(random), None
    walkers = [Walker(start, start, 0) for start in (anywhere(random) for _ in range(people - 1))]
    while True:
        for walker in walkers:
            walker.step(random)
        if quarry is None or quarry.speed <= RUN_SPEED:
            runners = (walker for walker in walkers if walker.speed > RUN_SPEED)
            quarry = min(runners, key=lambda runner: abs(runner.place - guard), default=None)
        if quarry is not None:
            behind = max(0, abs(quarry.place - guard) - ON_THE_HEELS)
            guard = towards(guard, quarry.place, min(GUARD_SPEED * FRAME, behind))
        yield [guard, *(walker.place for walker in walkers)]


def sightings(seed: int, people: int, seconds: int) -> Iterator[str]:
    """JSON lines of `person_detector`. As in the paper, the cameras are exact and in step."""
    random = Random(seed)
    cameras = [(anywhere(random), cmath.rect(1, random.uniform(0, math.tau))) for _ in range(CAMERAS)]
    for frame, places in zip(range(int(seconds / FRAME)), frames(random, people), strict=False):
        for person, place in enumerate(places):
            for camera, (stand, facing) in enumerate(cameras):
                if abs(place - stand) <= CAMERA_RANGE and abs(cmath.phase((place - stand) / facing)) <= VIEW / 2:
                    seen = {"node_id": f"c{camera}", "person_id": f"p{person}", "loc": [place.real, place.imag]}
                    yield json.dumps({"type": "person_detector", "ts": int(frame * FRAME * 1000), **seen}) + "\n"
