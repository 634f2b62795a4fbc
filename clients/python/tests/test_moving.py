import asyncio
from collections.abc import Iterator
from pathlib import Path

import pytest
from deployment import PATIENCE_SECONDS, Deployment, deploy

from throng_client import Client, Query, Refused, Result, Switch, location_report

SEEN = {"networks/seen/Seen.epl": "insert into Seen select id, trip from MNLocationReport(trip is not null);"}


@pytest.fixture(scope="module")
def moving(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    folder: Path = tmp_path_factory.mktemp("moving")
    with deploy(folder, 2, SEEN, THRONG_MOVING_NETWORKS="seen", THRONG_LINK_LATENESS="1s") as deployment:
        yield deployment


async def results(query: Query, count: int) -> list[Result]:
    async with asyncio.timeout(PATIENCE_SECONDS):
        answers = [await query.next() for _ in range(count)]
    return [answer for answer in answers if isinstance(answer, Result)]


async def test_a_query_gives_history_follows_its_client_and_outlives_a_gateway(moving: Deployment) -> None:
    # Each fills a frame, so that there are more of those than the client gives credit for.
    trips = [f"{number:02}" * 9000 for number in range(20)]
    async with Client("walker", moving.gateways) as client:
        for trip in trips:
            await client.send(location_report(1, 2, id="near", trip=trip))
        await client.send(location_report(1, 2.1, id="far", trip="there"))
        await client.flush()
        query = client.query("seen", radius=500, history=60, sensitivity=100, route=[(1, 2), (1, 2.1)])
        await client.send(location_report(1, 2))
        first = await query.next()
        assert isinstance(first, Switch) and not first.prepared and first.previous_until is None
        assert (round(first.region.lon, 3), first.region.radius) == (2, 500)
        found = await results(query, 5)

        before = await client.connected()
        await moving.run("drain", f"gateway-{moving.gateways.index(before) + 1}")
        found += await results(query, 15)
        assert await client.connected() != before
        assert [result.event.fields["trip"] for result in found] == trips
        assert {(result.region, result.since) for result in found} == {(first.region, first.since)}

        query.set_route([])
        await client.send(location_report(1, 2.1))
        second = await query.next()
        assert isinstance(second, Switch) and (second.previous_until or 0) > found[-1].event.time
        await client.send(location_report(1, 2.1, id="far", trip="live"))
        there = [(result.event.fields["trip"], result.is_history) for result in await results(query, 2)]
        assert there == [("there", True), ("live", False)]
        query.cancel()
        assert [answer async for answer in query] == []


async def test_a_refusal_says_why(shared: Deployment) -> None:
    async with Client("asker", shared.gateways) as client:
        with pytest.raises(Refused, match="does not offer the network `clusters`"):
            await client.query("clusters", radius=500, history=60, sensitivity=100).next()
        with pytest.raises(Refused, match="no term `grphs`; did you mean `graphs`"):
            await client.query("clusters", radius=500, history=60, sensitivity=100, grphs=2).next()
        with pytest.raises(ValueError, match="at most 1024 points"):
            client.query("clusters", radius=500, history=60, sensitivity=100, route=[(1, 2)] * 1025)
