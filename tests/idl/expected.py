"""What the samples in samples.txt mean, in the names of idl/throng.idl.

A struct is a dict. A union is a dict of its one member, or its discriminator if that has no case.
"""

import struct

AT = 1_700_000_000_000
ORIGIN = 0x8877_6655_4433_2211
SLICE = {"stage": 1, "slice": 2}


def member(name: str, role: object, broken: bool = False) -> object:
    common = {"version": 1, "pid": 4242, "started": AT, "rules": 0xFEDC_BA98_7654_3210, "epoch": 7}
    return {**common, "name": name, "broken": broken, "role": role}


def batch(sender: object, receiver: object, messages: list[object]) -> object:
    return {"epoch": 7, "sender": sender, "receiver": receiver, "messages": messages, "frontier": AT + 2_000}


def from_timer(depth: int, path: bytes, row: object) -> object:
    order = {"at": AT + 1_000, "phase": "TIMER", "origin": 1, "number": 0, "depth": depth, "path": list(path)}
    return {"stream": 3, "order": order, "row": row}


def path(*positions: tuple[float, float]) -> object:
    return {"positions": [{"x": x, "y": y} for x, y in positions]}


TABLE = {"name": "stops", "versions": 9, "forgotten": 10, "rows": 11, "since": AT, "notes": ["odd"], "fault": "away"}
COUNTS = {"stored": 1, "repeats": 2, "waiting": 3, "refused": 4, "dropped": 5, "altered": 6, "gaps": 7}
SINK = {"name": "alerts", "stream": "Speeding", **COUNTS, "fault": "full"}
GATEWAY = {
    "address": "127.0.0.1:4747",
    "fingerprint": "ab12",
    "connections": 1,
    "on_time": 2,
    "late": 3,
    "refused": 4,
    "dropped_fields": 5,
    "backlog": 6,
    "refused_connections": 7,
    "malformed_frames": 8,
    "tables": [TABLE],
}
NODE = {"slices": 3, "handled": 1 << 40, "lag": -12, "faults": ["too many rows", ""]}
ASSIGNMENT = {
    "epoch": 9,
    "start": AT,
    "warm": AT + 30_000,
    "gateways": [11, 2**64 - 1],
    "stages": [{"cuts": [2**63], "owners": [21, 22]}, {"cuts": [], "owners": [23]}],
}
REPORT = {
    "stream": 1,
    "order": {"at": AT, "phase": "INPUT", "origin": ORIGIN, "number": 5, "depth": 0, "path": []},
    "row": {"fields": [0, {"truth": True}, {"whole": -2}, {"real": -22.9711}, {"text": "São Conrado"}]},
}
NESTED = [{"members": [{"members": [{"text": "n1"}, {"whole": 21}]}, {"members": []}]}, {"truth": False}]
FIRING = [
    # Statement 2, section 0, and then the order of the report.
    from_timer(1, struct.pack(">HBQBQQH", 2, 0, AT + 2**63, 1, ORIGIN, 5, 0), {"fields": NESTED}),
    from_timer(2, bytes([0, 1, 255, 0, 0, 0, 0, 0, 2, 255, 0, 0, 0, 0]), 0),
]

CIRCLE = {"surface": "PLANE", "radius": 3, "points": [{"x": 1, "y": 2}], "lines": [], "polygons": []}
PARTS = {
    "surface": "GLOBE",
    "radius": 0,
    "points": [],
    "lines": [path((1, 2), (3, 4))],
    "polygons": [{"rings": [path((5, 6), (7, 8), (9, 6), (5, 6))]}],
}
SHAPES = {**REPORT, "row": {"fields": [{"shape": CIRCLE}, {"shape": PARTS}]}}

EXPECTED = {
    "observer": member("observer", 0),
    "gateway": member("gateway", {"gateway": GATEWAY}),
    "node": member("node", {"node": NODE}, broken=True),
    "idle-balancer": member("idle-balancer", {"balancer": 0}),
    "balancer": member("balancer", {"balancer": {"current": ASSIGNMENT}}),
    "watcher": member("watcher", {"watched_streams": ["ClusterList", "MNsTooClose"]}),
    "sink": member("sink", {"sinks": [SINK]}),
    "reports": batch({"gateway": 4}, {"slice": SLICE}, [REPORT]),
    "firing": batch({"slice": SLICE}, {"watching": {"watcher": 31, "since": -1}}, FIRING),
    "cut-off": batch({"gateway": 0}, {"cut_off": 32}, []),
    "shapes": batch({"gateway": 4}, {"slice": SLICE}, [SHAPES]),
}
