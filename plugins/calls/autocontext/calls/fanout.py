"""Runs many calls at once without abandoning one that has been paid for."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence


async def fan_out[T, R](work: Callable[[T], Awaitable[R]], items: Sequence[T], width: int) -> list[R]:
    """Results in the order of `items`. After a failure nothing new starts, and what is running finishes."""
    waiting = iter(enumerate(items))
    results: dict[int, R] = {}
    failures: list[Exception] = []

    async def worker() -> None:
        while not failures and (next_up := next(waiting, None)):
            index, item = next_up
            try:
                results[index] = await work(item)
            except Exception as error:  # noqa: BLE001 - raised below
                failures.append(error)

    async with asyncio.TaskGroup() as group:
        for _ in range(min(width, len(items))):
            group.create_task(worker())
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]
