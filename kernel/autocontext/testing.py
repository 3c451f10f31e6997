"""A test kit for plugin authors. Enable it with `pytest -p autocontext.testing` and ask for `kit`."""

import asyncio
import json
import os
import selectors
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs
import pytest
from click.testing import CliRunner, Result

from autocontext.app import App
from autocontext.cli import Cli
from autocontext.hooks import Backend, hookimpl
from autocontext.models import Provider, Reply, Request, Usage
from autocontext.plugins import Plugins


@attrs.define
class ScriptedProvider(Provider):
    """A provider whose replies come from a function, and which keeps what it was asked."""

    script: Callable[[Request], str | Reply]
    usd_per_token: float | None = None
    requests: list[Request] = attrs.Factory(list)
    features = frozenset(("tools", "images"))

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        reply = self.script(request)
        await asyncio.sleep(0)  # Lets calls overlap, as real ones do.
        if isinstance(reply, Reply):
            return reply
        words_in = sum(len(message.content.split()) for message in request.messages)
        return Reply(reply, Usage(words_in, len(reply.split())))

    def cost(self, model: str, usage: Usage) -> float | None:
        return None if self.usd_per_token is None else self.usd_per_token * (usage.tokens_in + usage.tokens_out)


class InstantLoop(asyncio.SelectorEventLoop):
    """Skips ahead whenever everything is waiting, so that its clock shows time spent waiting and nothing else."""

    def __init__(self) -> None:
        self.now = 0.0
        selector = selectors.DefaultSelector()
        poll = selector.select

        def skip(timeout: float | None = None) -> list[Any]:
            self.now += timeout or 0
            return poll(0)

        vars(selector)["select"] = skip
        super().__init__(selector)

    def time(self) -> float:
        return self.now


@attrs.define
class Kit:
    """An empty project with the installed plugins, and any that the test adds."""

    folder: Path
    _patch: pytest.MonkeyPatch
    _added: dict[str, object] = attrs.Factory(dict)
    _apps: list[App] = attrs.Factory(list)

    def add(self, plugin: object, name: str = "under-test") -> None:
        self._added[name] = plugin

    def setenv(self, **variables: str) -> None:
        for name, value in variables.items():
            self._patch.setenv(name, value)

    def model(self, script: Callable[[Request], str | Reply], usd_per_token: float | None = None) -> ScriptedProvider:
        """Make `script` the model of every role."""
        provider = ScriptedProvider(script, usd_per_token)
        backend = Backend("scripted", "Replies from a test.", "autoctx_scripted:connect", default_model="script")
        plugin = ModuleType("autoctx_scripted")
        vars(plugin).update(connect=lambda endpoint: provider, providers=hookimpl(lambda: [backend]))
        self._patch.setitem(sys.modules, plugin.__name__, plugin)
        self.add(plugin, "scripted")
        self.setenv(AUTOCONTEXT_AGENT_PROVIDER="scripted")
        return provider

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def app(self) -> App:
        self._apps.append(App(self._plugins()))
        return self._apps[-1]

    def run(self, *arguments: object) -> Result:
        """Run `autoctx ARGUMENTS` in this process."""
        return CliRunner().invoke(Cli(self._plugins()), list(map(str, arguments)), catch_exceptions=False)

    def json(self, *arguments: object) -> Any:
        """Run a command that must succeed, and return its `--json` result."""
        result = self.run(*arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def close(self) -> None:
        for app in self._apps:
            app.store.close()

    def _plugins(self) -> Plugins:
        plugins = Plugins.installed()
        for name, plugin in self._added.items():
            plugins.add(plugin, name)
        return plugins


@pytest.fixture
def kit(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Kit]:
    for name in list(os.environ):
        if name.startswith(("AUTOCONTEXT_", "AZURE_OPENAI_", "OLLAMA_")) or name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AUTOCONTEXT_EMBEDDING_MODEL", "none")  # It would be downloaded.
    # Nothing of the machine is looked at: not its logins, its servers or its agents.
    monkeypatch.setenv("AUTOCONTEXT_CONFIG_DIR", str(tmp_path / ".config"))
    monkeypatch.setenv("AUTOCONTEXT_DISCOVER", "keys")
    monkeypatch.setenv("AUTOCONTEXT_CACHE_DIR", str(tmp_path / ".cache"))
    monkeypatch.setattr("autocontext.redaction._known", set())  # Or one test's secrets would be masked in the next.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    made = Kit(tmp_path, monkeypatch)
    yield made
    made.close()
