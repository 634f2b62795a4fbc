"""A real `throng up` on loopback, and mobile nodes for it."""

import asyncio
import json
import os
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Queue
from typing import Any

from throng_client import Client, Gateway, location_report

CENTRE = (-22.9711, -43.1822)


class City:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._environment = {
            "THRONG_LINK_LISTEN": free_address(socket.SOCK_DGRAM),
            "THRONG_CONSOLE_LISTEN": free_address(socket.SOCK_STREAM),
            "THRONG_PARAMETERS__clusters__MAX_AGE": "5s",
        }

    @property
    def url(self) -> str:
        return f"http://{self._environment['THRONG_CONSOLE_LISTEN']}"

    def run(self, *arguments: str) -> str:
        return subprocess.check_output(command(*arguments), cwd=self.folder, env=self._environment, text=True)

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self.run("status", "--json"))
        return status

    @contextmanager
    def start(self, *arguments: str, **settings: str) -> Iterator[subprocess.Popen[str]]:
        environment = self._environment | settings
        with subprocess.Popen(
            command(*arguments), cwd=self.folder, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                yield process
            finally:
                process.terminate()


@contextmanager
def deploy(folder: Path) -> Iterator[City]:
    city = City(folder)
    city.run("init")
    with city.start("up", "--nodes", "2") as up:
        assert up.stdout and city.url in up.stdout.readline()
        yield city


@contextmanager
def phone(city: City, id: str, group: str) -> Iterator[Queue[object]]:
    """The Python client, which reports twice a second from just north of the centre. Gives its messages' bodies."""
    member = city.status()["gateways"][0]
    bodies: Queue[object] = Queue()
    ended = threading.Event()

    async def receive(client: Client) -> None:
        async for message in client.messages():
            bodies.put(message.event.fields["body"])

    async def live() -> None:
        async with Client(id, [Gateway(member["address"], member["fingerprint"])]) as client:
            await client.listen(groups=[group])
            receiving = asyncio.create_task(receive(client))
            while not ended.is_set():
                await client.send(location_report(CENTRE[0] + 0.002, CENTRE[1], speed=42.0, route=id))
                await asyncio.sleep(0.5)
            receiving.cancel()

    thread = threading.Thread(target=lambda: asyncio.run(live()), daemon=True)
    thread.start()
    try:
        yield bodies
    finally:
        ended.set()
        thread.join(timeout=10)


def command(*arguments: str) -> list[str]:
    return [os.environ["TEST_BINARY"], *arguments]


def free_address(kind: socket.SocketKind) -> str:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"
