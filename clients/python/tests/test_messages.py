import asyncio

from deployment import Deployment

from throng_client import Client, Interests, location_report


async def test_a_message_comes_and_its_sender_learns_so(shared: Deployment) -> None:
    async with Client("member", shared.gateways) as client:
        assert await client.listen(groups=["crew"], streams=["NotOffered"]) == Interests(("crew",))
        sending = shared.lines("send", "--group", "crew", "--name", "call", "olá")
        outcomes, message = await asyncio.gather(sending, client.receive())
    assert (message.event.type, message.event.fields) == (
        "MNMessage",
        {"body": "olá", "name": "call", "to_group": "crew"},
    )
    kind, outcome = outcomes[-1]["type"], outcomes[-1]["event"]
    assert (kind, outcome["id"], outcome["number"]) == ("MNDelivered", "member", message.number)


async def test_messages_wait_for_a_client_that_is_away(shared: Deployment) -> None:
    async with Client("away", shared.gateways) as client:
        await client.listen()
    for body in ("one", "two", "three"):
        await shared.run("send", "--node", "away", "--wait", "0s", body)
    bodies = []
    # The first run leaves messages untaken, and the second knows nothing of the first.
    for count in (1, 2):
        async with Client("away", shared.gateways) as client:
            await client.listen()
            bodies += [(await client.receive()).event.fields["body"] for _ in range(count)]
    assert bodies == ["one", "two", "three"]


async def test_a_stream_goes_on_past_the_window_of_receipts(shared: Deployment) -> None:
    trips = [str(number) for number in range(200)]
    async with Client("echo", shared.gateways) as client:
        await client.listen(streams=["MNLocationReport"])
        for trip in trips:
            await client.send(location_report(1, 2, trip=trip))
        assert [(await client.receive()).event.fields["trip"] for _ in trips] == trips
