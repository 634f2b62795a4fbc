#!/usr/bin/env python3
"""Checks idl/ with another maker's DDS. `.ci/idl` installs what it needs, and runs it.

It compiles the IDL with Cyclone DDS's idlc, and reads Throng's bytes with the generated types: those in samples.txt,
and with --binary also a live beacon, the outcomes of messages that it sends, and the topics of events, on loopback. The
C types, and the other types of bus.idl, are only generated.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclonedds
from cyclonedds.idl._support import Endianness
from events import check_events, check_example
from expected import EXPECTED
from live import check_beacon, check_downlink
from support import expect, plain, run

HERE = Path(__file__).resolve().parent
IDL = HERE.parent.parent / "idl"
PACKAGE = Path(cyclonedds.__file__).parent

# The encapsulation header of plain little-endian CDR, which the samples leave out.
CDR_LE = bytes([0, 1, 0, 0])

Check = Callable[[], None]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="a throng program, for the checks against running processes")
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix="throng-idl-") as name:
        folder = Path(name)
        sys.path.insert(0, name)
        checks = sample_checks()
        if arguments.binary:
            binary = arguments.binary.resolve()
            checks["a live beacon"] = partial(check_beacon, binary, folder / "beacon")
            checks["messages and their outcomes"] = partial(check_downlink, binary, folder / "downlink", folder)
            checks["the example's crowd is a cluster"] = partial(check_example, binary, folder / "example")
            checks["events of every shape, both ways"] = partial(check_events, binary, folder / "events")
        results = [passes("idlc compiles idl/", partial(compile_idl, folder))]
        if all(results):
            results += [passes(title, check) for title, check in checks.items()]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


def passes(title: str, check: Check) -> bool:
    try:
        check()
    except Exception as error:
        print(f"FAILED {title}: {type(error).__name__}: {error}", flush=True)
        return False
    print(f"ok     {title}", flush=True)
    return True


def compile_idl(folder: Path) -> None:
    for name in ("throng.idl", "bus.idl", "downlink.idl"):
        run(["idlc", "-l", next(PACKAGE.glob("_idlpy*")), IDL / name], folder)
        # Without -t, which leaves out XTypes type information, the C backend of 0.10.2 hangs on throng.idl.
        run(["idlc", "-t", IDL / name], folder)


def sample_checks() -> dict[str, Check]:
    samples = [line.split() for line in (HERE / "samples.txt").read_text().splitlines() if not line.startswith("#")]
    checks: dict[str, Check] = {"every sample is there": partial(expect, [name for _, name, _ in samples], [*EXPECTED])}
    return checks | {f"{kind} {name}": partial(check_sample, kind, name, digits) for kind, name, digits in samples}


def check_sample(kind: str, name: str, digits: str) -> None:
    value = getattr(import_module("throng"), kind).deserialize(CDR_LE + bytes.fromhex(digits))
    expect(plain(value), EXPECTED[name])
    expect(value.serialize(endianness=Endianness.Little, use_version_2=False).hex(), CDR_LE.hex() + digits)


if __name__ == "__main__":
    sys.exit(main())
