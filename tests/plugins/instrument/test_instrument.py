import json
from pathlib import Path

import pytest

from tests.repositories import commit, git

OURS = "from autocontext.integrations.openai import instrument_client as instrument_openai\n"


def applied(kit, source, **others):
    commit(kit, {"app.py": source, **others})
    result = kit.json("instrument", "--apply", "--branch", "traced")
    assert (git("status", "--porcelain"), kit.json("instrument")["files"]) == ("", [])
    return Path("app.py").read_bytes(), result


@pytest.mark.parametrize(
    ("opening", "before", "after"),
    [
        (
            "from openai import OpenAI\n",
            "c = OpenAI( a=1 )  # ours\n",
            "c = instrument_openai(OpenAI( a=1 ))  # ours\n",
        ),
        (
            '"""Doc."""\nimport openai as o\n',
            "\n\nc = (o.AsyncOpenAI())",
            "\n\nc = (instrument_openai(o.AsyncOpenAI()))",
        ),
        (
            "lazy import openai\nlazy from openai import (\n    OpenAI,\n)\n",
            "a, b = OpenAI(), openai.OpenAI()\n",
            "a, b = instrument_openai(OpenAI()), instrument_openai(openai.OpenAI())\n",
        ),
        (
            "#!/usr/bin/env python\nfrom __future__ import annotations\n",
            "def f():\n\tfrom openai import OpenAI as X\n\twith X(\n\t\ta=1,\n\t) as c: pass\n",
            "def f():\n\tfrom openai import OpenAI as X\n\twith instrument_openai(X(\n\t\ta=1,\n\t)) as c: pass\n",
        ),
    ],
)
def test_aliases_are_followed_and_formatting_is_kept(kit, opening, before, after):
    assert applied(kit, opening + before)[0].decode() == opening + OURS + after


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_an_encoding_and_line_endings_are_kept(kit, encoding):
    def saved(text):
        return (
            (f"# coding: {encoding[:7].removesuffix('-s')}\nimport openai  # é\n" + text)
            .replace("\n", "\r\n")
            .encode(encoding)
        )

    assert applied(kit, saved("openai.OpenAI()\n"))[0] == saved(OURS + "instrument_openai(openai.OpenAI())\n")


def test_what_is_left_alone(kit):
    wrapped = "import openai\nopenai.OpenAI()\n"
    source = """\
import openai
from mine import Anthropic
Anthropic("OpenAI()")
def f(openai): return openai.OpenAI()
openai.OpenAI()  # autocontext: off
openai.chat.completions.create()
make = partial(openai.OpenAI)
"""
    kit.write("build/made.py", wrapped)
    others = {".gitignore": "build\n", "tests/test_app.py": wrapped, "old.py": "import openai\nprint 'x'\n"}
    after, result = applied(kit, source, **others)
    assert (after.decode(), result["files"]) == (source, [])
    assert [note.split()[0] for note in result["notes"]] == ["old.py", "app.py:6", "app.py:7"]


def test_a_client_that_is_wrapped_elsewhere_is_not_wrapped_twice(kit):
    source = "import anthropic, openai\na, o = anthropic.Anthropic(), openai.OpenAI()\n"
    after, result = applied(kit, source, **{"main.py": f"{OURS}from app import o\ninstrument_openai(o)\n"})
    assert after.endswith(b"instrument_anthropic(anthropic.Anthropic()), openai.OpenAI()\n")
    assert result["notes"][0].startswith("main.py:3")


def test_a_dry_run_changes_nothing_and_a_dirty_tree_is_refused(kit):
    commit(kit, {"app.py": (source := "import openai\nopenai.OpenAI()")})
    diff = kit.json("instrument", "--dry-run")["diff"]
    git("apply", "--check", kit.write("change.patch", diff))
    assert "change.patch" in kit.run("instrument", "--apply", "--branch", "traced").stderr
    assert (Path("app.py").read_text(), git("branch", "--list", "traced")) == (source, "")


def test_a_project_has_a_detector_of_its_own(kit):
    own = {"detectors": {"acme": {"constructors": ["acme.llm.Client"], "wrapper": "tracing:wrap"}}}
    after, _ = applied(kit, "from acme import llm\nllm.Client()\n", **{".autoctx.json": json.dumps(own)})
    assert after.endswith(b"from tracing import wrap as instrument_acme\ninstrument_acme(llm.Client())\n")
    kit.write(".autoctx.json", json.dumps(own).replace("tracing:", "os; x:"))
    assert "must be like" in kit.run("instrument").stderr
