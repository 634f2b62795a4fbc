"""What the checks share."""

import subprocess
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path

from cyclonedds.idl import IdlUnion

# Each step takes about a second. This leaves room for a host that is swamped.
PATIENCE_SECONDS = 30


def run(command: list[str | Path], folder: Path) -> None:
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if ended.returncode != 0:
        raise RuntimeError(f"`{' '.join(map(str, command))}` ends with status {ended.returncode}\n{ended.stderr}")


def plain(value: object) -> object:
    """In the form that expected.py uses."""
    if isinstance(value, IdlUnion):
        case = value.__idl_cases__.get(value.discriminator)
        return {case[0]: plain(value.value)} if case else value.discriminator
    if isinstance(value, Enum):
        return value.name
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list | bytes):
        return [plain(element) for element in value]
    return value


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"found {actual!r}, but expected {expected!r}")
