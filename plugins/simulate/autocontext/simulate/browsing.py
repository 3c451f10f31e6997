"""Earlier simulations, for the doors."""

import attrs

from autocontext.operations import Call, Result, param
from autocontext.simulate.records import SCHEMA, Report, Simulations


@attrs.frozen
class Latest:
    limit: int = param("How many to give.", 50, minimum=1, maximum=100_000)


@attrs.frozen
class Which:
    id: str = param("Its id, or a name for the latest.")


@attrs.frozen
class Listed:
    id: str
    name: str
    status: str
    at: str
    description: str


@attrs.frozen
class Listing(Result):
    simulations: tuple[Listed, ...]


async def latest(params: Latest, call: Call) -> Listing:
    sql = "SELECT id, name, status, at, description FROM simulate_simulations ORDER BY rowid DESC LIMIT ?"
    return Listing(tuple(Listed(*row) for row in call.app.store.read(SCHEMA).execute(sql, [params.limit])))


async def show(params: Which, call: Call) -> Report:
    return Simulations(call.app.store).find(params.id)[1]
