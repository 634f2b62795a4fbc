"""Made-up fences in a region of towns, and vehicles that drive from one to the next."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa  # type: ignore[import-not-found, import-untyped, unused-ignore]
import pyarrow.csv  # type: ignore[import-not-found, import-untyped, unused-ignore]
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

START = 1_700_000_000_000
ORIGIN = np.array([-46.6, -23.5])
METRES_IN_DEGREE = 111_195 * np.array([np.cos(np.radians(ORIGIN[1])), 1])

FENCES_IN_TOWN = 1_000
TOWN_RADIUS = 4_000
REGION_SIDE = 200_000
# Half of the fences are under 50 m in radius, as a shop's yard is, and one in a hundred is over 250 m, as a campus is.
USUAL_RADIUS, RADIUS_SPREAD = 50, 0.7
CORNERS = (4, 33)
PERIOD_SECONDS = 5
MEAN_STOP_SECONDS = 60
NOISE_METRES = 3


class Region:
    def __init__(self, fences: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        towns = self.random.uniform(-0.5, 0.5, (fences // FENCES_IN_TOWN + 1, 2)) * REGION_SIDE
        self.centres = towns[np.arange(fences) // FENCES_IN_TOWN] + self.random.normal(0, TOWN_RADIUS, (fences, 2))
        self.radii = self.random.lognormal(np.log(USUAL_RADIUS), RADIUS_SPREAD, fences)

    def write_fences(self, path: Path) -> None:
        """Each is named by its number. Most are concave, some overlap, and one in twenty has a hole."""
        features = []
        for number, (centre, radius) in enumerate(zip(self.centres, self.radii, strict=True)):
            rings = [self.ring(centre, radius)] + ([self.ring(centre, radius / 5)] if number % 20 == 0 else [])
            geometry = {"type": "Polygon", "coordinates": rings}
            features.append({"type": "Feature", "properties": {"name": str(number)}, "geometry": geometry})
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, separators=(",", ":")))

    def ring(self, centre: Numbers, radius: float) -> object:
        count = self.random.integers(*CORNERS)
        turns = (np.arange(count) + self.random.uniform(0, 0.5, count)) / count * 2 * np.pi
        reach = radius * self.random.uniform(0.7, 1.2, (count, 1))
        corners = degrees(centre + reach * np.column_stack([np.cos(turns), np.sin(turns)])).tolist()
        return [*corners, corners[0]]

    def drive(self, nodes: int, rounds: int) -> tuple[NDArray[np.int64], NDArray[np.int64], Numbers]:
        """Each report's node, time and position, in order of time. Periods are uneven, and fixes are noisy."""
        towns = self.random.integers(len(self.centres), size=nodes) // FENCES_IN_TOWN

        def destinations(of: NDArray[np.int64]) -> Numbers:
            chosen = np.minimum(of * FENCES_IN_TOWN + self.random.integers(FENCES_IN_TOWN, size=len(of)), last)
            offsets = self.random.uniform(-0.4, 0.4, (len(of), 2)) * self.radii[chosen, None]
            return np.asarray(self.centres[chosen] + offsets)

        last = len(self.centres) - 1
        places, goals, speeds = destinations(towns), destinations(towns), self.random.uniform(5, 15, nodes)
        clocks = self.random.uniform(0, PERIOD_SECONDS, nodes)
        leaves = self.random.exponential(MEAN_STOP_SECONDS, nodes)
        times, fixes = [], []
        for _ in range(rounds):
            times.append(START + (clocks * 1000).astype(np.int64))
            fixes.append(degrees(places + self.random.normal(0, NOISE_METRES, (nodes, 2))))
            gaps = PERIOD_SECONDS * self.random.uniform(2 / 3, 4 / 3, nodes)
            clocks += gaps
            left = np.maximum(np.hypot(*(goals - places).T), 1e-9)
            shares = np.minimum(np.where(clocks > leaves, gaps * speeds, 0) / left, 1)
            places += (goals - places) * shares[:, None]
            arrived = shares == 1
            goals[arrived] = destinations(towns[arrived])
            leaves[arrived] = clocks[arrived] + self.random.exponential(MEAN_STOP_SECONDS, arrived.sum())
        order = np.argsort(np.concatenate(times), kind="stable")
        return order % nodes, np.concatenate(times)[order], np.concatenate(fixes)[order]


def degrees(metres: Numbers) -> Numbers:
    """Longitudes and latitudes, to a centimetre."""
    return np.asarray(np.round(ORIGIN + metres / METRES_IN_DEGREE, 7))


def write_reports(path: Path, nodes: NDArray[np.int64], times: NDArray[np.int64], fixes: Numbers) -> None:
    pyarrow.csv.write_csv(pa.table({"id": nodes, "ts": times, "lat": fixes[:, 1], "lon": fixes[:, 0]}), path)
