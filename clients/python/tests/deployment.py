"""A real `throng up` on loopback."""

import asyncio
import json
import os
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from throng_client import Gateway

PATIENCE_SECONDS = 30


class Deployment:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self._folder = folder
        self._environment = environment
        status = subprocess.check_output(command("status", "--json"), cwd=folder, env=environment)
        members = sorted(json.loads(status)["gateways"], key=lambda member: member["name"])
        self.gateways = [Gateway(member["address"], member["fingerprint"]) for member in members]
        self.pids: list[int] = [member["pid"] for member in members]

    async def run(self, *arguments: str) -> str:
        """In a thread, so that clients stay alive meanwhile."""
        return await asyncio.to_thread(
            subprocess.check_output,
            command(*arguments),
            cwd=self._folder,
            env=self._environment,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    async def lines(self, *arguments: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (await self.run(*arguments)).splitlines()]

    async def reports(self, id: str) -> list[dict[str, Any]]:
        return [line["event"] for line in await self.lines("export", "MNLocationReport") if line["event"]["id"] == id]

    async def token(self, id: str, *options: str) -> str:
        return (await self.run("token", "issue", id, *options)).strip()


def command(*arguments: str) -> list[str]:
    return [os.environ["TEST_BINARY"], *arguments]


@contextmanager
def deploy(
    folder: Path, gateways: int, files: dict[str, str] | None = None, /, **settings: str
) -> Iterator[Deployment]:
    subprocess.run(command("init", str(folder)), check=True, stdout=subprocess.DEVNULL)
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        listen = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = {"THRONG_LINK_LISTEN": listen, "THRONG_LINK_LATENESS": "500ms", **settings}
    start = command("up", "--gateways", str(gateways))
    with subprocess.Popen(start, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as up:
        try:
            assert up.stdout and "ready" in up.stdout.readline()
            yield Deployment(folder, environment)
        finally:
            up.terminate()


async def eventually(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not condition():
            await asyncio.sleep(0.02)
