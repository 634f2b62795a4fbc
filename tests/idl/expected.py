"""What the samples in samples.txt mean, in the names of idl/throng.idl.

A struct is a dict. A union is a dict of its one member, or its discriminator if that has no case.
"""

import struct

AT = 1_700_000_000_000
ORIGIN = 0x8877_6655_4433_2211
RULES = 0xFEDC_BA98_7654_3210
SLICE = {"stage": 1, "slice": 2}


def member(name: str, role: object) -> object:
    return {
        "version": 1,
        "name": name,
        "pid": 4242,
        "started": AT,
        "serial": 8,
        "epoch": 7,
        "rules": RULES,
        "unfit": name == "node",
        "fault": "slow",
        "lost": [24],
        "leaving": name == "gateway",
        "seen": [-(2**63), AT + 1],
        "monitor": "http://a:3",
        "folder": 25,
        "logs": [26],
        "role": role,
    }


def source(log: int, standing: str, until: int) -> object:
    spans = [{"since": AT, "until": until}]
    return {"log": log, "name": f"gateway-{log}", "member": log + 10, "standing": standing, "spans": spans, "end": 9}


def batch(sender: object, receiver: object, messages: list[object]) -> object:
    progress = {"through": AT + 3_000, "frontier": AT + 2_000}
    return {"batch": {"epoch": 7, "sender": sender, "receiver": receiver, "messages": messages, **progress}}


def from_timer(depth: int, path: bytes, row: object) -> object:
    order = {"at": AT + 1_000, "phase": "TIMER", "origin": 1, "number": 0, "depth": depth, "path": list(path)}
    return {"stream": 3, "order": order, "row": row}


def path(*positions: tuple[float, float]) -> object:
    return {"positions": [{"x": x, "y": y} for x, y in positions]}


TABLE = {"name": "stops", "versions": 9, "forgotten": 10, "rows": 11, "since": AT, "notes": ["odd"], "fault": "away"}
COUNTS = {"stored": 1, "repeats": 2, "waiting": 3, "refused": 4, "dropped": 5, "altered": 6, "gaps": 7}
SINK = {"name": "alerts", "stream": "Speeding", **COUNTS, "spool_bytes": 8, "fault": "full"}
READING = {"name": "buses", "origin": "https://a:443", "lateness": 31, "connected": True, "complaint": "no JSON"}
READING |= {"messages": 32, "repeats": 33, "unreadable": 34, "missed": 35}
BRIDGE = {
    "serves": True,
    "writers": 1,
    "marks": [{"writer": [7] * 16, "number": 10}],
    "streams": ["ClusterList"],
    "handed_over": {"at": AT},
    "mismatched": 2,
    "received": 3,
    "undecodable": 4,
    "lost": 5,
    "published": 6,
    "dropped": 7,
    "altered": 8,
    "gaps": 9,
    "complaint": "odd",
}
GATEWAY = {
    "address": "127.0.0.1:4747",
    "fingerprint": "ab12",
    "advertised": "a:1",
    "region": "POINT(1 2)",
    "trackers": "http://a:2",
    "needs_tokens": True,
    "bridge": {"state": BRIDGE},
    "connections": 1,
    "moved": 21,
    "unauthorized": 22,
    "unpublished": 23,
    "on_time": 2,
    "late": 3,
    "refused": 4,
    "dropped_fields": 5,
    "unfit": 6,
    "refused_connections": 7,
    "malformed_frames": 8,
    "log": 9,
    "log_bytes": 10,
    "log_end": 77,
    "backlog": 11,
    "open": True,
    "clock": AT + 1,
    "watermark": AT + 2,
    "published": AT + 3,
    "delivered": AT + 4,
    "drained": {"at": AT + 5},
    "damage": "torn",
    "tables": [TABLE],
    "source": {"reading": READING},
    "queries": {"open": 1, "refused": 2, "prepared": 3, "fresh": 4, "delay": 5, "results": 6, "shed": 7},
}
GRAPHS = {"running": 1, "holds": 2, "started": 3, "load": 4, "bytes": 5, "dropped": 6}
NODE = {
    "slices": 3,
    "handled": 1 << 40,
    "frontiers": {"reached": {"slowest": AT + 1, "fastest": AT + 2}},
    "loads": [{"slice": SLICE, "load": 4, "codes": [5, 2**64 - 1]}],
    "saved": {"at": AT + 3},
    "save_millis": 6,
    "missed": {"at": AT + 4},
    "unusable": "gone",
    "faults": ["too many rows", ""],
    "made": [7, 8],
    "reached": [AT + 5],
    "graphs": GRAPHS,
}
IDLE_NODE = dict.fromkeys(NODE, 0) | {"loads": [], "unusable": "", "faults": [], "made": [], "reached": []}
IDLE_NODE["graphs"] = dict.fromkeys(GRAPHS, 0)
HALVES, WHOLE = {"firsts": [2**63]}, {"firsts": []}
ASSIGNMENT = {
    "serial": 10,
    "epoch": 9,
    "origin": AT,
    "eras": [{"since": AT + 2, "rules": RULES, "warm_up_from": AT + 1, "opener": 77}],
    "versions": [51, RULES],
    "folders": [{"place": 61, "rules": 51}],
    "answered": [42],
    "checkpoints": [{"at": AT + 4, "epoch": 9, "rules": RULES, "cuts": [HALVES, WHOLE]}],
    "resume": {"at": AT + 3, "epoch": 0, "rules": 51, "cuts": []},
    "warm": AT + 5,
    "cut": {"at": AT + 6},
    "halted": True,
    "turn": 4,
    "sources": [source(1, "SENDING", 2**63 - 1), source(2, "FENCED", 2**63 - 1), source(3, "LEFT_OUT", AT + 7)],
    "reader": 1,
    "nodes": [21, 22, 23],
    "stages": [{"cuts": HALVES, "owners": [21, 22]}, {"cuts": WHOLE, "owners": [23]}],
    "subscribers": [{"member": 31, "names": ["Cluster*"], "since": AT + 8}],
    "stored": {"at": AT + 9},
    "mailed": {"at": AT + 11},
    "flaws": [{"serial": 5, "since": AT + 10, "text": "a log is lost"}],
}
REFUSAL = {"operator_id": 41, "why": "no such rules"}
BALANCER = {"assignment": {"current": ASSIGNMENT}, "leads": True, "refusals": [REFUSAL]}
STORING = {
    "subscription": {"names": ["Speeding"], "given": {"at": AT + 2}, "behind": False},
    "stored": {"at": AT + 3},
    "sinks": [SINK],
}
COURIER = {"subscription": STORING["subscription"], "stored": {"at": AT + 4}}
COURIER |= {"listeners": 1, "waiting": 2, "dropped": 3, "gaps": 4}
CONSOLE = {"subscription": STORING["subscription"], "url": "http://a:3", "positions": 1, "followers": 2}
CONSOLE |= {"dropped": 3, "gaps": 4, "unauthorized": 5}
NEED = {"rules": RULES, "network": "near", "lat": 1, "lon": 2, "radius": 3, "earliest": AT, "since": AT + 1}
AFTER = {"at": AT, "count": 4}
DEMANDS = [
    {"hold": {**NEED, "urgent": True}},
    1,
    2,
    {"read": {"after": AFTER, "until": AT + 2}},
    {"survey": {"radius": 5, "since": AT}},
]
REPLIES = [
    {"ready": {"since": AT, "until": AT + 1, "events": 2, "took": 3}},
    {"results": {"after": AFTER, "events": [[5, 6]], "until": AT + 2}},
    {"surveyed": {"events": 7, "places": [{"lat": 8, "lon": 9}]}},
    {"warning": "odd"},
    {"spent": AT},
    5,
    {"failed": "no"},
]
NOTES = [
    {"attach": {"connection": 1, "id": "bus7"}},
    {"detach": 2},
    {"receipt": {"id": "bus8", "number": 3}},
    {"letter": {"number": 4, "expires": AT, "event": [5, 6], "connections": [7]}},
    {"post": {"deadline": AT + 1, "origin": 8, "number": 9, "event": [10]}},
    {"submit": {"sender": "ana", "run": 11, "events": [[12, 13]]}},
    {"verdicts": {"run": 14, "each": [0, 1, {"refused": "no"}]}},
    *({"demand": {"hold": 15, "what": demand}} for demand in DEMANDS),
    *({"reply": {"hold": 16, "what": reply}} for reply in REPLIES),
]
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
    "idle-node": member("idle-node", {"node": IDLE_NODE}),
    "node": member("node", {"node": NODE}),
    "idle-balancer": member("idle-balancer", {"balancer": {"assignment": 0, "leads": False, "refusals": []}}),
    "balancer": member("balancer", {"balancer": BALANCER}),
    "watcher": member("watcher", {"watcher": {"names": ["ClusterList", "MNs*"], "given": 0, "behind": True}}),
    "courier": member("courier", {"courier": COURIER}),
    "console": member("console", {"console": CONSOLE}),
    "sink": member("sink", {"sink": STORING}),
    "deploy": member("deploy", {"operator_request": {"deploy": 51}}),
    "rollback": member("rollback", {"operator_request": 1}),
    "drain": member("drain", {"operator_request": {"drain": 52}}),
    "reports": batch({"gateway": 4}, {"slice": SLICE}, [REPORT]),
    "firing": batch({"slice": SLICE}, {"watching": {"watcher": 31, "since": -1}}, FIRING),
    "cut-off": batch({"gateway": 0}, {"cut_off": 32}, []),
    "receipt": batch({"slice": SLICE}, {"gateway": 4}, []),
    "shapes": batch({"gateway": 4}, {"slice": SLICE}, [SHAPES]),
    "call": {"question": {"number": 1, "body": [2]}},
    "answer": {"answer": {"number": 1, "body": [3]}},
    "notes": {"notes": NOTES},
}
