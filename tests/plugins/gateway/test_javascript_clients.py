import asyncio
import json
import subprocess
from pathlib import Path

import pytest

from autocontext.agents import define_action
from tests.servers import ROOT
from tests.stage import call

pytestmark = pytest.mark.slow


def drive(protocol, front):
    script = Path(__file__).with_name("clients.cjs")
    done = subprocess.run(
        [ROOT / "scripts/npm-tool", "node", script, protocol, front.url, front.token], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_ag_ui_client(gateways, stage):
    refund = define_action(lambda: "Paid.", name="refund", needs_approval=True)
    lines = call("update_state", changes={"step": 2}), call("confirm"), call("refund")
    stage.script(*([line[0] | {"id": f"call-{n}"}] for n, line in enumerate(lines)), "All settled.")
    assert drive("agui", gateways.open(agent=stage.agent(actions=[refund], approve="later"))) == {
        "state": {"step": 2},
        "outcomes": ["success", "interrupt", "success"],
        "said": ["Refund me.", "Done.", "Yes.", "Paid.", "All settled."],
    }


def test_the_a2a_client(gateways, stage):
    async def linger() -> None:
        await asyncio.sleep(60)

    stage.improvise(lambda said: call("linger") if said[-1]["content"] == "Linger." else f"Heard {len(said)} messages.")
    assert drive("a2a", gateways.open(agent=stage.agent(actions=[linger]))) == {
        "whole": "Heard 1 messages.",
        "streamed": "Heard 3 messages.",
        "stopped": "TASK_STATE_CANCELED",
    }
