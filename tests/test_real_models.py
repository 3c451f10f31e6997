"""Real models: one in the process, and one behind a llama.cpp server."""

import re
import subprocess
from pathlib import Path

import pytest

from autocontext.agents import create_agent
from tests.servers import llama_cpp
from tests.world import jsonl

pytestmark = [pytest.mark.slow, pytest.mark.alone]
ROOT = Path(__file__).parents[1]
TICKETS = ROOT / "contrib/examples/tickets"


def test_the_readme_example_in_a_fresh_clone(kit):
    subprocess.run(["git", "clone", "--quiet", ROOT, "clone"], check=True)
    command = re.search(r"^scripts/uv run --extra local (?:.*\\\n)*.*", (ROOT / "README.md").read_text(), re.MULTILINE)
    done = subprocess.run(command[0], shell=True, cwd="clone", capture_output=True, text=True)
    assert done.stdout.startswith("Promoted"), done.stdout + done.stderr


def test_a_folder_without_a_model_is_a_clear_error(kit):
    result = kit.run("judge", "-p", "p", "-o", "o", "-r", "r", "--provider", "local", "--model", kit.folder)
    assert (result.exit_code, "Cannot load" in result.stderr) == (3, True)


@pytest.fixture
def llama(kit):
    with llama_cpp("360M", kit.folder) as url:
        yield url


def test_a_llama_cpp_server(kit, llama):
    kit.setenv(AUTOCONTEXT_AGENT_BASE_URL=llama)
    data, prompt = TICKETS / "tickets.csv", TICKETS / "prompt.txt"
    report = kit.json("solve", "Tickets", "--data", data, "--prompt", prompt, "--iterations", 1)
    assert (report["verdict"], report["model"]) == ("promoted", "openai-compatible/SmolLM2-360M")
    assert report["tokens_in"] > report["tokens_out"] > 0
    assert kit.json("apply", "tickets", "--input", "I left my phone in the basket today")["outputs"] == [
        "lost_property"
    ]
    too_long = kit.run("apply", "tickets", "--input", "word " * 9000)
    assert (too_long.exit_code, "answered 400" in too_long.stderr) == (3, True)


def test_examples_are_found_by_meaning_where_words_fail(kit):
    things = {
        "fruit": "apple banana cherry grape lemon mango melon peach pear plum apricot kiwi papaya raspberry pineapple",
        "animal": "horse tiger wolf rabbit zebra camel otter goat lion monkey giraffe donkey elephant leopard deer",
        "vehicle": "truck bus sedan tractor van scooter motorcycle tram taxi jeep lorry limousine train bicycle car",
    }
    rows = [{"input": word, "expected": kind} for kind, words in things.items() for word in words.split()]
    kit.write("things.jsonl", jsonl(rows))
    kit.write("sealed.jsonl", jsonl(row | {"input": f"the {row['input']}s"} for row in rows))
    kit.setenv(AUTOCONTEXT_EMBEDDING_MODEL="")
    kit.model(lambda request: request.messages[-2].content)
    report = kit.json("solve", "Sort", "--data", "things.jsonl", "--sealed", "sealed.jsonl", "--iterations", 1)
    assert (report["verdict"], report["changes"][0].endswith("by meaning.")) == ("promoted", True)
    assert kit.json("apply", "sort", "--input", "strawberry")["outputs"] == ["fruit"]


def test_a_real_model_calls_a_tool(kit):
    asked = []

    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        asked.append(city)
        return "It is 17 degrees."

    with llama_cpp("1.7B", kit.folder) as url:
        llm = {"provider": "llama-cpp", "base_url": url}
        with create_agent(llm=llm, actions=[get_weather], max_steps=4) as agent:
            result = agent.send("What is the weather in Oslo?")
    # What so small a model makes of the tool's answer varies from run to run. That it is asked again does not.
    assert (asked[:1], result.calls > 1, result.cost_usd) == (["Oslo"], True, 0)
