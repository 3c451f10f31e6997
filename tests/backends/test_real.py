"""The contract on real models: behind llama.cpp, behind Ollama, and in this process."""

import shutil
import subprocess

import pytest

from autocontext.calls import create_provider
from autocontext.errors import RejectedError
from tests.backends.contract import Contract, Subject
from tests.backends.test_mocked import HTTP
from tests.servers import MODELS, ROOT, free_port, llama_cpp, serving

pytestmark = [pytest.mark.slow, pytest.mark.alone]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """Under the path that Azure has. No smaller model calls tools."""
    with llama_cpp("1.7B", tmp_path_factory.mktemp("llama"), prefix="/openai") as url:
        yield url


class TestLlamaCpp(Contract):
    """It speaks both OpenAI's protocol and Anthropic's."""

    @pytest.fixture(params=[name for name in HTTP.split() if name != "ollama"])
    def subject(self, request, kit, llama):
        with create_provider(request.param, model="m", base_url=f"{llama}/v1", api_key="key") as client:
            yield Subject(client, lacks=frozenset(["images", *(["schemas"] * (request.param == "anthropic"))]))


def test_llama_cpp_is_found(kit, llama):
    kit.setenv(AUTOCONTEXT_DISCOVER="llama-cpp", LLAMA_CPP_BASE_URL=f"{llama}/v1")
    assert "llama-cpp/SmolLM2-1.7B answered" in kit.run("doctor", "--call").stdout


@pytest.fixture(scope="module")
def ollama(llama, tmp_path_factory):
    """`llama` has made the weights."""
    home, program, host = tmp_path_factory.mktemp("ollama"), MODELS / "ollama/bin/ollama", f"127.0.0.1:{free_port()}"
    if not program.exists():
        subprocess.run(
            ["micromamba", "create", "-qyp", MODELS / "ollama", "-c", "conda-forge", "ollama=0.24=cpu*"], check=True
        )
    environment = {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "512"}
    with serving([program, "serve"], f"http://{host}/api/version", home, environment):
        shutil.copy(ROOT / "tests/backends/Modelfile", home)
        (home / "weights.gguf").symlink_to(MODELS / "SmolLM2-1.7B-Q4_0.gguf")
        subprocess.run([program, "create", "small"], cwd=home, env=environment, check=True, capture_output=True)
        yield f"http://{host}"


class TestOllama(Contract):
    @pytest.fixture
    def subject(self, kit, ollama):
        with create_provider("ollama", base_url=ollama) as client:
            yield Subject(client, lacks=frozenset(["images"]))

    def test_a_long_prompt_is_read_whole_or_refused(self, subject):
        assert subject.client.complete("word " * 600, max_tokens=1).usage.tokens_in > 600
        with pytest.raises(RejectedError, match="context"):
            subject.client.complete("word " * 9000, max_tokens=1)


class TestLocal(Contract):
    @pytest.fixture
    def subject(self, kit):
        with create_provider("local") as client:
            yield Subject(client, lacks=frozenset(("tools", "images")))
