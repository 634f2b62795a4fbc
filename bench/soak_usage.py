"""Samples what a soak's processes and its data folder take, and judges whether that levels off."""

import csv
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import IO

from common import print_header, print_row
from soak_rules import MEMORY_MINUTES

# A figure is judged once its process is this old. By then what expires has had time to fill up and to go, and the
# heap has met enough changes of the rules to have room for the next.
FULL_SECONDS = 2 * MEMORY_MINUTES * 60

# And over at least so long.
JUDGED_SECONDS = 15 * 60

MEMORY, HANDLES, DISK, KEPT = "memory, MB", "file handles", "disk, MB", "number"

# The later median may exceed the earlier by a twentieth, or by this much if that is more.
GROWTH = 0.05
SLACK = {MEMORY: 2.0, HANDLES: 2.0, DISK: 1.0, KEPT: 2.0}


@dataclass(frozen=True)
class Sample:
    seconds: float
    # 0 for a folder.
    pid: int
    value: float


class Usage:
    def __init__(self, file: IO[str]) -> None:
        self.series: dict[tuple[str, str], list[Sample]] = defaultdict(list)
        self.table = csv.writer(file)
        self.table.writerow(["seconds", "of", "pid", "figure", "value"])

    def sample(self, seconds: float, processes: dict[str, int], data: Path) -> None:
        for name, pid in processes.items():
            # It may just have been killed.
            with suppress(FileNotFoundError, ProcessLookupError):
                pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
                self.add(MEMORY, name, Sample(seconds, pid, pages * os.sysconf("SC_PAGE_SIZE") / 1e6))
                self.add(HANDLES, name, Sample(seconds, pid, len(os.listdir(f"/proc/{pid}/fd"))))
        # The number of checkpoints swings with each recovery, which would hide the growth of one, or of anything else.
        folders: Counter[str] = Counter()
        checkpoints: Counter[tuple[str, ...]] = Counter()
        for path, size in sizes(data):
            if path.parent == data / "checkpoints/states" and "#" not in path.name:
                checkpoints[tuple(path.name.split("-")[:2])] += size
            else:
                top = path.relative_to(data).parts[0]
                folders[top if top in ("logs", "history") else "all else"] += size
        folders["the largest checkpoint"] = max(checkpoints.values(), default=0)
        for name, size in folders.items():
            self.add(DISK, name, Sample(seconds, 0, size / 1e6))
        self.add(KEPT, "checkpoints", Sample(seconds, 0, len(checkpoints)))

    def add(self, figure: str, name: str, sample: Sample) -> None:
        self.series[figure, name].append(sample)
        self.table.writerow([round(sample.seconds), name, sample.pid, figure, round(sample.value, 2)])

    def report(self) -> list[str]:
        """Prints the figures, and gives those that did not level off."""
        print_header("Figure", "Of", "Starts", "Peak", "Judged minutes", "Earlier half", "Later half", "Level")
        misses = []
        for (figure, name), samples in sorted(self.series.items()):
            last = samples[-1]
            born = next(sample.seconds for sample in samples if sample.pid == last.pid)
            begin = born + FULL_SECONDS
            cells = ["", "", "", "too short to tell"]
            if last.seconds - begin >= JUDGED_SECONDS:
                judged = [sample.value for sample in samples if sample.seconds >= begin]
                earlier, later = median(judged[: len(judged) // 2]), median(judged[len(judged) // 2 :])
                is_level = later - earlier <= max(GROWTH * earlier, SLACK[figure])
                span = f"{begin / 60:.0f} to {last.seconds / 60:.0f}"
                cells = [span, f"{earlier:.1f}", f"{later:.1f}", "yes" if is_level else "no"]
                if not is_level:
                    misses.append(f"{name} grew from {earlier:.1f} to {later:.1f} ({figure})")
            starts = len({sample.pid for sample in samples}) if last.pid else ""
            print_row(figure, name, starts, f"{max(sample.value for sample in samples):.1f}", *cells)
        return misses


def sizes(folder: Path) -> Iterator[tuple[Path, int]]:
    """The blocks that files and folders take, so that empty ones which pile up count too."""
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with suppress(FileNotFoundError):
                yield Path(parent, name), Path(parent, name).stat().st_blocks * 512
