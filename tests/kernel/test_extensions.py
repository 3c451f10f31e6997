import json

import pytest

from autocontext import hookimpl
from autocontext.errors import InputError, PluginError
from autocontext.extensions import HookEvents, HookResult


def test_exact_handlers_run_in_order_before_wildcards(kit):
    bus, heard = kit.app().bus, []
    bus.on("*", lambda event: heard.append("any"))
    bus.on("ping", lambda event: heard.append("first"))
    bus.on("pong", lambda event: heard.append("other"))
    bus.on("ping")(lambda event: heard.append("second"))
    bus.emit("ping")
    assert heard == ["first", "second", "any"]


def test_a_mapping_is_merged_and_never_blocks(kit):
    bus = kit.app().bus
    bus.on("ping", lambda event: {"b": 2, "block": True})
    event = bus.emit("ping", {"a": 1})
    assert (event.payload, event.blocked) == ({"a": 1, "b": 2, "block": True}, False)


def test_a_result_can_replace_the_payload(kit):
    bus = kit.app().bus
    bus.on("ping", lambda event: HookResult({"b": 2}, {"by": "me"}, replace_payload=True))
    event = bus.emit("ping", {"a": 1}, metadata={"id": 7})
    assert (event.payload, event.metadata) == ({"b": 2}, {"id": 7, "by": "me"})


@pytest.mark.parametrize(("reason", "ending"), [("closed", "run_start: closed"), ("", "run_start")])
def test_blocking_skips_later_handlers_and_stops_the_caller(kit, reason, ending):
    bus, heard = kit.app().bus, []
    bus.on(HookEvents.RUN_START, lambda event: HookResult(block=True, reason=reason))
    bus.on("run_start", heard.append)
    with pytest.raises(PluginError, match=f"^extension hook blocked {ending}$"):
        bus.announce(HookEvents.RUN_START)
    assert heard == []


def fail(event):
    raise ValueError("oops")


def test_a_failing_handler_is_recorded_and_the_next_runs(kit, capsys):
    bus = kit.app().bus
    bus.on("ping", fail)
    bus.on("ping", lambda event: {"reached": True})
    event = bus.emit("ping")
    assert event.payload == {"reached": True}
    assert [(e.event_name, e.handler.split(".")[-1], e.message) for e in event.errors] == [("ping", "fail", "oops")]
    printed = capsys.readouterr()
    assert (printed.out, "oops" in printed.err) == ("", True)


def test_fail_fast(kit):
    kit.setenv(AUTOCONTEXT_EXTENSION_FAIL_FAST="true")
    bus = kit.app().bus
    bus.on("ping", fail)
    with pytest.raises(PluginError, match="oops"):
        bus.emit("ping")


def test_plugins_hear_the_same_bus(kit):
    class Plugin:
        @hookimpl
        def on_event(self, event):
            return {"heard": event.name}

    kit.add(Plugin())
    assert kit.app().bus.emit("ping").payload == {"heard": "ping"}


SUBSCRIBE = "api.on('ping', lambda event: {'ok': True})"


@pytest.mark.parametrize(
    ("reference", "source"),
    [
        ("ext.py", f"def register(api): {SUBSCRIBE}"),
        ("ext.py", f"def setup(api): {SUBSCRIBE}"),
        ("ext.py:start", f"def start(api): {SUBSCRIBE}"),
        ("ext.py:Ext", f"class Ext:\n def register(self, api): {SUBSCRIBE}"),
        ("ext.py:Ext.made", f"class Ext:\n def register(self, api): {SUBSCRIBE}\nExt.made = Ext()"),
        ("ext.py", f"class Ext:\n def register(self, api): {SUBSCRIBE}\ndef configure(): return Ext()"),
        (" ext , ", f"def register(api): {SUBSCRIBE}"),
    ],
)
def test_each_way_to_write_an_extension(kit, reference, source):
    kit.write("ext.py", source)
    kit.setenv(AUTOCONTEXT_EXTENSIONS=reference)
    assert kit.app().bus.emit("ping").payload == {"ok": True}


def test_a_missing_extension_is_an_error(kit):
    kit.setenv(AUTOCONTEXT_EXTENSIONS="absent.py")
    with pytest.raises(InputError, match=r"Cannot load absent\.py"):
        kit.app().bus.emit("ping")


def test_a_project_file_cannot_load_an_extension(kit):
    kit.write("ext.py", f"def register(api): {SUBSCRIBE}")
    kit.write(".autoctx.json", json.dumps({"extensions": "ext.py", "EXTENSIONS": "ext.py", "": "ext.py"}))
    assert kit.app().bus.emit("ping").payload == {}


def test_a_handler_can_change_an_artifact_but_not_move_it_outside(kit):
    app = kit.app()
    app.bus.on("artifact_write", lambda event: {"content": "changed", "payload": [2]})
    assert app.artifacts.write("a.md", "first").read_text() == "changed"
    assert json.loads(app.artifacts.write("a.json", "[1]").read_text()) == [2]
    app.bus.on("artifact_write", lambda event: {"path": "../escaped.md"})
    with pytest.raises(PluginError, match="outside"):
        app.artifacts.write("a.md", "second")
    assert not (kit.folder / "escaped.md").exists()
