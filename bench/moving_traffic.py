"""Traffic from SUMO, for moving.py."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from common import Command, Failure, failed

SUMO_HOME = Path(os.environ.get("SUMO_HOME", "/usr/share/sumo"))

# Berlin-Adlershof from OpenStreetMap, the largest town that comes with SUMO. Cars reach 1.9 by 1.7 km of it.
BERLIN = SUMO_HOME / "tools/game/DRT/osm.net.xml"

SECONDS = 1200

# Time in milliseconds, id, latitude and longitude.
Fix = tuple[int, str, float, float]


@dataclass(frozen=True)
class Traffic:
    folder: Path
    fixes: list[Fix]

    @property
    def xml(self) -> Path:
        """As SUMO wrote it."""
        return self.folder / "fcd.xml"

    @property
    def csv(self) -> Path:
        return self.folder / "fixes.csv"


def call(command: Command, folder: Path) -> str:
    """Gives the standard output."""
    log = folder / "log"
    with log.open("ab") as errors:
        try:
            environment = os.environ | {"SUMO_HOME": str(SUMO_HOME)}
            done = subprocess.run(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, env=environment, text=True
            )
        except FileNotFoundError:
            raise Failure(f"{command[0]} is not installed") from None
    if done.returncode != 0:
        raise failed(command, f"ended with {done.returncode}", log)
    return done.stdout


def downtown(folder: Path) -> Path:
    """Uneven blocks with traffic lights on 3.8 by 2.9 km, laid where Atlanta is."""
    shape = "--grid --grid.x-number 22 --grid.y-number 17 --grid.x-length 178 --grid.y-length 178"
    streets = "--perturb-x norm(0,20) --perturb-y norm(0,20) --tls.guess --tls.guess.threshold 100 --seed 1"
    network = folder / "downtown.net.xml"
    call(["netgenerate", *shape.split(), *streets.split(), "--default.lanenumber", "2", "-o", network], folder)
    text = re.sub(r'netOffset="[^"]*"', 'netOffset="-740000,-3737000"', network.read_text(), count=1)
    network.write_text(text.replace('projParameter="!"', 'projParameter="+proj=utm +zone=16 +datum=WGS84"', 1))
    return network


def simulate(network: Path, folder: Path, vehicles: int) -> Traffic:
    """Random trips that start evenly over the whole time."""
    trips = f"--end {SECONDS} --period {SECONDS / vehicles} --seed 1 --validate -o trips.xml -r routes.xml"
    call([sys.executable, SUMO_HOME / "tools/randomTrips.py", "-n", network, *trips.split()], folder)
    output = f"--end {SECONDS} --fcd-output fcd.xml --fcd-output.geo --precision.geo 7 --no-step-log"
    call(["sumo", "-n", network, "-r", "routes.xml", *output.split()], folder)
    traffic = Traffic(folder, [])
    for _, step in ElementTree.iterparse(traffic.xml):
        if step.tag == "timestep":
            at = round(float(step.attrib["time"]) * 1000)
            traffic.fixes.extend((at, car.attrib["id"], float(car.attrib["y"]), float(car.attrib["x"])) for car in step)
            step.clear()
    traffic.csv.write_text("".join(",".join(map(str, fix)) + "\n" for fix in traffic.fixes))
    return traffic
