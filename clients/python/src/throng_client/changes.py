import asyncio
from collections.abc import Callable
from contextlib import suppress


class Changes:
    """Wakes the tasks that wait for a change. Unlike asyncio.Condition, it can be notified from a callback."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event.clear()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._event.wait()

    async def wait(self, seconds: float) -> None:
        """Returns at the next change, or after this long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._event.wait()
