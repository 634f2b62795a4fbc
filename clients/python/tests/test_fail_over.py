import asyncio
import os
import random
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest
from deployment import Deployment, deploy, eventually

from throng_client import Client, Gateway, Settings, Status, Verdict, location_report
from throng_client.client import fail_over_order


@pytest.fixture
def pair(tmp_path: Path) -> Iterator[Deployment]:
    with deploy(tmp_path, 2) as deployment:
        yield deployment


async def report(client: Client, verdicts: list[asyncio.Future[Verdict]]) -> None:
    while True:
        verdicts.append(await client.send(location_report(1, 2, trip=str(len(verdicts)))))
        await asyncio.sleep(0.005)


async def assert_each_logged_once(pair: Deployment, verdicts: list[asyncio.Future[Verdict]]) -> None:
    assert Status.REFUSED not in {verdict.result().status for verdict in verdicts}
    assert sorted(int(line["trip"]) for line in await pair.reports("bus")) == [*range(len(verdicts))]


async def test_a_killed_gateway_loses_and_repeats_nothing(pair: Deployment) -> None:
    verdicts: list[asyncio.Future[Verdict]] = []
    # It knows of the second gateway only from the first one's list.
    async with Client("bus", pair.gateways[:1], settings=Settings(verdict_timeout=2)) as client:
        await client.listen()
        reporter = asyncio.create_task(report(client, verdicts))
        for body in ("taken", "held"):
            await pair.run("send", "--node", "bus", "--wait", "0s", body)
        await eventually(lambda: len(client._inbox) == 2)
        # Frozen first, so that the receipt is lost and the message comes again.
        os.kill(pair.pids[0], signal.SIGSTOP)
        try:
            messages = [await client.receive()]
        finally:
            os.kill(pair.pids[0], signal.SIGKILL)
        await (await client.send(location_report(1, 2, id="probe")))
        assert client.gateway == pair.gateways[1]
        await pair.run("send", "--node", "bus", "--wait", "0s", "new")
        messages += [await client.receive(), await client.receive()]
        reporter.cancel()
    assert [message.event.fields["body"] for message in messages] == ["taken", "held", "new"]
    await assert_each_logged_once(pair, verdicts)


async def test_a_drain_moves_the_client_without_a_failure(pair: Deployment, caplog: pytest.LogCaptureFixture) -> None:
    verdicts: list[asyncio.Future[Verdict]] = []
    async with Client("bus", pair.gateways[:1]) as client:
        await client.listen(groups=["crew"])
        reporter = asyncio.create_task(report(client, verdicts))
        await pair.run("drain", "gateway-1")
        assert client.gateway == pair.gateways[1]
        _, message = await asyncio.gather(pair.run("send", "--group", "crew", "moved"), client.receive())
        reporter.cancel()
    assert message.event.fields["body"] == "moved"
    assert not caplog.messages
    await assert_each_logged_once(pair, verdicts)


def test_the_list_comes_before_the_settings_and_the_failed_gateway_last() -> None:
    a, b, c, d = (Gateway(f"{host}:4747") for host in "abcd")
    assert fail_over_order([a, b, c], [b, d], b) == [c, a, d, b]
    assert fail_over_order([a, b], [c, d], c) == [a, b, d, c]
    assert fail_over_order([], [a, b], None) == [a, b]


async def test_pauses_are_random_and_double_up_to_a_limit(shared: Deployment, monkeypatch: pytest.MonkeyPatch) -> None:
    ranges: list[tuple[float, float]] = []

    def shortest(low: float, high: float) -> float:
        ranges.append((low, high))
        return low

    monkeypatch.setattr(random, "uniform", shortest)
    mispinned = Gateway(shared.gateways[0].address, "0" * 64)
    async with Client("patient", [mispinned], settings=Settings(first_pause=1, max_pause=5)):
        await eventually(lambda: len(ranges) >= 4)
    assert ranges[:4] == [(0, 2), (0, 4), (0, 5), (0, 5)]
