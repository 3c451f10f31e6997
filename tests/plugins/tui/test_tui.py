import asyncio
import json
import os
import time

import pytest
from textual.widgets import DataTable, OptionList, RichLog

from autocontext.doors import Door
from autocontext.tui.clients import Local, attached
from autocontext.tui.screen import Console
from tests.project import HOSTILE, converse, route_parcels, solved
from tests.servers import announced


class Operator:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def feed(self):
        return "\n".join(line.text for line in self.app.query_one(RichLog).lines)

    async def sees(self, text):
        deadline = time.monotonic() + 20
        while text not in self.feed and time.monotonic() < deadline:
            await self.pilot.pause(0.03)
        assert text in self.feed, self.feed

    async def types(self, line, expected):
        self.app.query_one(RichLog).clear()
        self.app.query_one("Input").value = line
        await self.pilot.press("enter")
        await self.sees(expected)


def operate(kit, work, client=None):
    async def session():
        with Door(app := kit.app(), local=True) as door:
            async with Console(app, client or Local(door)).run_test(size=(170, 40)) as pilot:
                await pilot.pause(0.2)
                await Operator(pilot).sees("Activity: ")
                await work(Operator(pilot))

    asyncio.run(session())


def test_activity_settings_are_saved_reported_and_reset(kit):
    saved = kit.folder / ".config/tui.json"

    async def first(operator):
        assert operator.feed.endswith("/quit\nActivity: all normal")
        for line in ("/activity", "/activity status"):
            await operator.types(line, "Activity: all normal")
        await operator.types("/activity errors loud", "Usage: ")
        assert not saved.exists()
        await operator.types("/activity commands quiet", "Activity: commands quiet")

    async def second(operator):
        assert operator.feed.endswith("Activity: commands quiet")
        await operator.types("/activity reset", "Activity: all normal")

    for work in (first, second):
        operate(kit, work)
    assert json.loads(saved.read_text())["activity"] is None


@pytest.mark.parametrize(
    ("setting", "last", "absent"),
    [
        ("all normal", "It is lost.", "\x1b"),
        ("prompts verbose", "promptEventId=", "tool find"),
        ("commands quiet", "tool find error", "No such parcel"),
        ("errors", "No such parcel.", "Where is"),
    ],
)
def test_the_feed_follows_its_filter(kit, setting, last, absent):
    async def work(operator):
        await operator.types(f"/activity {setting}", "Activity: ")
        converse(kit)
        await operator.sees(last)
        assert absent not in operator.feed

    operate(kit, work)


def test_a_command_is_run_followed_paused_and_pinned(kit, stage):
    route_parcels(kit, stage, 0.05)

    async def work(operator):
        await operator.types("/timeline", "No run is here")
        await operator.types("solve Route --data parcels.jsonl --run-id first --concurrency 1", "first started")
        converse(kit)
        await operator.sees("It is lost.")
        await operator.types("/timeline", HOSTILE.replace("\x1b", "\\u001b")[:30])
        assert str(operator.app.query_one(DataTable).get_row("first")[2]) == "running"
        await operator.types("/pause", "Run first was paused")
        await operator.types("list --limit many", "not a valid integer")
        await operator.types("/pin list --limit 3", "/pin")
        await operator.pilot.press("f2", "enter", "enter")
        await operator.sees("STARTED (UTC)")
        if folder := os.environ.get("SCREENSHOTS"):
            operator.app.save_screenshot("tui.svg", folder)

    async def again(operator):
        assert str(operator.app.query_one(OptionList).get_option_at_index(0).prompt) == "★ list --limit 3"
        await operator.pilot.press("f2", "f3", "escape")
        assert operator.pilot.app.focused is operator.pilot.app.query_one("Input")
        assert "★" not in str(operator.app.query_one(OptionList).get_option_at_index(0).prompt)

    for session in (work, again):
        operate(kit, session)


def test_it_attaches_to_a_server_and_gives_no_proxy_its_token(kit, stage, server):
    solved(kit, stage)
    kit.setenv(HTTP_PROXY=server.url, http_proxy=server.url, NO_PROXY="", no_proxy="")

    async def work(operator):
        converse(kit)
        await operator.sees("It is lost.")
        await operator.types("show first --best", "Proven on sealed rows.")
        await operator.types("login", "no command 'login' here")

    with announced("serve", "--port", "0", "--json") as said:
        operate(kit, work, attached(said["dashboard"], "", required=True))
        assert "--token" in kit.run("tui", "--url", said["url"]).stderr
