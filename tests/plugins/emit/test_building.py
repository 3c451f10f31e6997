import json
import multiprocessing
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from autocontext import integrations, production_traces
from autocontext.production_traces import (
    FileSink,
    TraceBatch,
    ValidationError,
    canonical_json,
    hash_user_id,
    initialize_install_salt,
    install_salt,
    load_install_salt,
    rotate_install_salt,
    write_jsonl,
)
from tests.traffic import lines_of, trace


def test_absent_options_are_left_out_and_the_arguments_are_copied():
    env = {"environmentTag": "production", "appId": "shop"}
    built = trace(env=env)
    env["appId"] = "changed"
    assert (built["env"]["appId"], built.keys() & {"session", "outcome", "metadata"}) == ("shop", set())


def test_every_faulty_field_is_named():
    with pytest.raises(ValidationError) as caught:
        trace(
            provider="acme",
            usage={"tokensIn": -1, "tokens_out": 1},
            messages=[{"role": "user", "content": None, "timestamp": "noon"}],
            timing={"startedAt": "2026-01-02T00:00:00Z", "endedAt": "2026-01-01T00:00:00Z", "latencyMs": 1},
        )
    assert set(caught.value.fields) == {
        *("provider.name", "usage.tokensIn", "usage.tokensOut", "usage.tokens_out"),
        *("messages[0].content", "messages[0].timestamp", "timing"),
    }


SCALARS = st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.floats(-1e15, 1e15) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)


def reordered(value):
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return list(map(reordered, value)) if isinstance(value, list) else value


@given(VALUES)
def test_canonical_json_keeps_the_value_and_forgets_the_order_of_keys(value):
    text = canonical_json(value)
    assert (json.loads(text), canonical_json(reordered(value)), canonical_json(json.loads(text))) == (value, text, text)


def test_canonical_json_is_spelt_as_javascript_would():
    assert canonical_json({"\uffff": 1.0, "😀": 1e21, "é": 1e-7}) == '{"é":1e-7,"😀":1e+21,"\uffff":1}'
    with pytest.raises(ValueError, match="nan"):
        canonical_json(float("nan"))


def test_the_salt_is_private_and_is_replaced_only_on_purpose(kit):
    assert load_install_salt() is None
    with ThreadPoolExecutor(8) as threads:
        [salt] = set(threads.map(lambda _: install_salt(), range(8)))
    assert stat.S_IMODE(Path(".autocontext/install-salt").stat().st_mode) == 0o600
    with pytest.raises(FileExistsError):
        initialize_install_salt()
    assert salt != rotate_install_salt() == load_install_salt()


def test_a_hash_is_that_of_the_salt_then_the_id():
    assert hash_user_id("u_123", "ab" * 32).startswith("d25692c09608d53a")
    with pytest.raises(ValueError, match="empty"):
        hash_user_id("u_123", "")


def test_a_batch_is_one_file_under_the_day_of_its_first_trace(kit):
    batch = TraceBatch()
    for text in ("é\u2028", "half \ud83d"):
        batch.add(trace(text))
    path = batch.flush()
    assert path.parent == kit.folder / ".autocontext/production-traces/incoming/2026-04-17"
    assert [line["messages"][0]["content"] for line in lines_of(path)] == ["é\u2028", "half \ufffd"]
    assert (len(batch), batch.flush()) == (0, None)
    with pytest.raises(FileExistsError):
        write_jsonl(trace(), batch_id=path.stem)


def flood(sink):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(sink.add, [trace("x" * 100_000)] * 20))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_never_tear_a_line(kit):
    sink = FileSink(path := kit.write("traces.jsonl", '{"torn'))
    sink.add(trace())
    children = [multiprocessing.get_context("fork").Process(target=flood, args=[sink]) for _ in range(3)]
    for child in children:
        child.start()
    flood(sink)
    for child in children:
        child.join()
    assert len([json.loads(line) for line in path.read_bytes().splitlines()[1:]]) == 81


def test_it_imports_nothing_heavy_and_nothing_that_could_reach_a_network():
    code = "import sys, autocontext.integrations.openai, autocontext.integrations.anthropic; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"click", "pluggy", "attrs", "openai", "socket", "ssl", "subprocess"}.isdisjoint(loaded)


def needed_by(name):
    wanted = map(Requirement, distribution(name).requires or ())
    direct = [need.name for need in wanted if not need.marker or need.marker.evaluate({"extra": ""})]
    return {*direct, *(further for need in direct for further in needed_by(need))}


@pytest.mark.parametrize("name", sorted(needed_by("autoctx-emit")))
def test_its_dependencies_have_permissive_licences(name):
    said = distribution(name).metadata
    stated = said.get("License-Expression") or " ".join(filter(lambda c: "License" in c, said.get_all("Classifier")))
    assert (bool(re.search("MIT|Apache|BSD|ISC|PSF", stated)), "GPL" in stated) == (True, False)


def test_neither_it_nor_its_dependencies_have_code_for_telemetry():
    ours = [path for package in (production_traces, integrations) for path in Path(package.__path__[0]).glob("*.py")]
    theirs = [file.locate() for name in needed_by("autoctx-emit") for file in distribution(name).files]
    reaching = re.compile(r"^\s*(?:import|from) (?:socket|ssl|http|urllib\.request|requests|aiohttp|subprocess)", re.M)
    assert [path for path in (*ours, *theirs) if path.suffix == ".py" and reaching.search(path.read_text())] == []
