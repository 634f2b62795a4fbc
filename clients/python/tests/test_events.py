import asyncio
import sys
from pathlib import Path

import pytest
from deployment import Deployment

from throng_client import Client, Closed, Event, OutboxFull, Settings, Status, Value, location_report, wire


async def test_verdicts_match_what_the_gateway_logged(shared: Deployment) -> None:
    async with Client("judged", shared.gateways) as client:
        await client.connected()
        fresh = location_report(-22.5, -43.25, accuracy=8.0, route="São João")
        stale = location_report(1, 2, time=fresh.time - 60_000)
        sent = [await client.send(event) for event in (fresh, stale, location_report(91, 0), Event("Unheard"))]
        verdicts = await asyncio.gather(*sent)
    assert [verdict.status for verdict in verdicts] == [Status.ON_TIME, Status.LATE, Status.REFUSED, Status.REFUSED]
    assert "type" in verdicts[3].reason
    logged = {(line["ts"], line["lat"], line["lon"], line["route"]) for line in await shared.reports("judged")}
    assert logged == {(fresh.time, -22.5, -43.25, "São João"), (stale.time, 1, 2, None)}


async def test_bursts_are_cut_into_frames_that_the_gateway_takes(shared: Deployment) -> None:
    async with Client("burst", shared.gateways) as client:
        small = [client.send_nowait(Event("U")) for _ in range(5000)]
        large = [client.send_nowait(location_report(1, 2, trip=str(n), route="x" * 32_000)) for n in range(5)]
        await client.flush()
    assert {verdict.result().status for verdict in small} == {Status.REFUSED}
    assert Status.REFUSED not in {verdict.result().status for verdict in large}
    assert sorted(line["trip"] for line in await shared.reports("burst")) == [*"01234"]


async def test_the_deepest_value_that_the_client_writes_is_not_malformed(shared: Deployment) -> None:
    value: Value = 1
    for _ in range(wire.MAX_DEPTH):
        value = [value]
    async with Client("deep", shared.gateways) as client:
        assert "type" in (await asyncio.wait_for(client.send_nowait(Event("Unheard", {"x": value})), 5)).reason
        with pytest.raises(ValueError, match="lists and records"):
            client.send_nowait(Event("Unheard", {"x": [value]}))


@pytest.mark.parametrize("settings", [Settings(outbox_events=2), Settings(outbox_bytes=50_000)])
async def test_a_full_outbox_refuses_or_waits(shared: Deployment, settings: Settings) -> None:
    event = location_report(1, 2, route="x" * 20_000)
    async with Client("full", shared.gateways, settings=settings) as client:
        first, _ = client.send_nowait(event), client.send_nowait(event)
        with pytest.raises(OutboxFull):
            client.send_nowait(event)
        third = await client.send(event)
        assert first.done()
    assert third.result().status is not Status.REFUSED
    with pytest.raises(Closed):
        await client.send(event)


async def test_pings_keep_a_silent_connection(shared: Deployment, caplog: pytest.LogCaptureFixture) -> None:
    settings = Settings(keep_alive=0.2)
    async with Client("silent", shared.gateways, settings=settings) as client:
        await client.connected()
        await asyncio.sleep(settings.idle_timeout + 0.5)
        assert client.gateway
    assert not caplog.messages


async def test_the_example_reports(shared: Deployment) -> None:
    gateway, example = shared.gateways[0], Path(__file__).parent.parent / "example.py"
    arguments = ["walker", gateway.address, str(gateway.fingerprint), "--steps", "1"]
    walker = await asyncio.create_subprocess_exec(sys.executable, example, *arguments, stdout=asyncio.subprocess.PIPE)
    assert ((await walker.communicate())[0], walker.returncode) == (b"report: ON_TIME\n", 0)
    assert len(await shared.reports("walker")) == 1
