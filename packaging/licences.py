#!/usr/bin/env python3
"""Prints the licences of the crates in the binary. It fails if one of them would not let it be given out."""

import ast
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent

# None asks for more than its notice.
ALLOWED = {
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}

NOTICE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def cargo(*arguments: str) -> str:
    return subprocess.run(
        ["cargo", *arguments, "--locked"], cwd=CHECKOUT, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def is_allowed(expression: str) -> bool:
    """Of SPDX. Older crates write `/` for OR."""

    def translate(word: re.Match[str]) -> str:
        return {"AND": "and", "OR": "or", "/": " or "}.get(word[0], str(word[0] in ALLOWED))

    def holds(node: ast.expr) -> bool:
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(map(holds, node.values))
        return ast.literal_eval(node) is True

    return holds(ast.parse(re.sub(r"/|[\w.+-]+( WITH [\w.-]+)?", translate, expression), mode="eval").body)


def main() -> None:
    tree = cargo("tree", "--package=throng", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    host = subprocess.run(["rustc", "--print=host-tuple"], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    packages = json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={host}"))["packages"]
    holders, refused = defaultdict(list), []
    print("Throng's binary contains these crates. Their sources are at https://crates.io.\n")
    for crate in packages:
        if not crate["source"] or (crate["name"], f"v{crate['version']}") not in linked:
            continue
        name, licence = f"{crate['name']} {crate['version']}", crate["license"] or "none"
        print(f"{name}: {licence}")
        refused += [] if is_allowed(licence) else [f"{name} has the licence {licence}"]
        # The C libraries that crates bring along have their notices further down.
        for path in sorted(Path(crate["manifest_path"]).parent.rglob("*")):
            if NOTICE.match(path.name) and path.is_file() and path.suffix != ".rs":
                holders[path.read_text(errors="replace").strip()].append(name)
    for text, names in holders.items():
        print(f"\n{'=' * 80}\n{', '.join(dict.fromkeys(names))}\n\n{text}")
    if refused:
        sys.exit("\n".join(f"error: {why}" for why in refused))


if __name__ == "__main__":
    main()
