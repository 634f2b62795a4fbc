#!/usr/bin/env python3
"""Reports a walk northwards once a second, and prints the verdicts and the messages that come."""

import argparse
import asyncio
import os

from throng_client import Client, Gateway, LinkError, location_report


async def print_messages(client: Client) -> None:
    await client.listen()
    async for message in client.messages():
        print("message:", message.event.fields.get("body"), flush=True)


async def walk(id: str, gateway: Gateway, steps: int) -> None:
    async with Client(id, [gateway], token=os.environ.get("THRONG_TOKEN")) as client:
        await client.connected()
        printer = asyncio.create_task(print_messages(client))
        for step in range(steps):
            verdict = await client.send(location_report(-22.9711 + step * 1e-5, -43.1822, accuracy=8.0))
            print("report:", (await verdict).status.name, flush=True)
            await asyncio.sleep(1)
        printer.cancel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="A token is taken from THRONG_TOKEN.")
    parser.add_argument("id")
    parser.add_argument("address", help="the gateway's HOST:PORT")
    parser.add_argument("fingerprint", help="as `throng status --json` shows it")
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()
    try:
        asyncio.run(walk(arguments.id, Gateway(arguments.address, arguments.fingerprint), arguments.steps))
    except (LinkError, ValueError) as error:
        raise SystemExit(error) from error


if __name__ == "__main__":
    main()
