import pytest

from tests.wires import speaking

JUDGE = ("judge", "-p", "task", "-o", "output", "-r", "rubric")


def test_with_nothing_it_says_how_to_get_a_model(kit):
    result = kit.run(*JUDGE)
    assert (result.exit_code, "autoctx login" in result.stderr, "start Ollama" in result.stderr) == (2, True, True)


def test_a_key_comes_before_a_saved_login_and_that_before_a_server(kit, server):
    server.respond = speaking()
    kit.setenv(AUTOCONTEXT_DISCOVER="keys,ollama", OLLAMA_HOST=server.url.removeprefix("http://"))
    assert kit.json("whoami")["provider"] == "ollama"
    kit.json("login", "--provider", "openai", "--key", "saved")
    assert kit.json("whoami")["provider"] == "openai"
    kit.setenv(GROQ_API_KEY="set")
    assert kit.json("whoami")["key_source"] == "GROQ_API_KEY"


def test_a_server_that_is_found_is_used_and_named(kit, server):
    server.respond = speaking('{"reasoning": "Fine.", "score": 0.5}')
    kit.setenv(AUTOCONTEXT_DISCOVER="ollama", OLLAMA_BASE_URL=server.url)
    result = kit.run(*JUDGE)
    assert ("0.50" in result.stdout, "Using ollama/m," in result.stderr) == (True, True)


@pytest.mark.parametrize(("owner", "found"), [("vllm", "vllm"), ("someone else", "")])
def test_another_program_on_the_usual_port_is_not_taken_for_a_model(kit, server, owner, found):
    server.replies({"data": [{"id": "m", "owned_by": owner}]})
    kit.setenv(AUTOCONTEXT_DISCOVER="vllm", VLLM_BASE_URL=server.url)
    assert kit.json("whoami")["provider"] == found


def test_a_key_goes_to_the_address_that_its_sdk_would_use(kit, server):
    kit.setenv(OPENAI_API_KEY="for-the-gateway", OPENAI_BASE_URL=server.url)
    assert kit.json("whoami")["base_url"] == server.url


def test_the_environments_key_outranks_the_flags(kit):
    assert kit.json("whoami", "--provider", "groq", "--api-key", "flag")["key_source"] == "--api-key"
    kit.setenv(GROQ_API_KEY="set")
    assert kit.json("whoami", "--provider", "groq", "--api-key", "flag")["key_source"] == "GROQ_API_KEY"


@pytest.mark.parametrize(
    ("alias", "name"),
    [("claude-code-cli", "claude-cli"), ("Anthropic-API", "anthropic"), ("codex-cli", "codex"), ("acp-cli", "acp")],
)
def test_other_tools_names_are_accepted(kit, alias, name):
    assert kit.json("whoami", "--provider", alias)["provider"] == name


def test_offline_refuses_what_would_leave_the_machine(kit):
    kit.setenv(AUTOCONTEXT_OFFLINE="1")
    assert "AUTOCONTEXT_OFFLINE" in kit.run(*JUDGE, "--provider", "claude-cli").stderr
    assert "AUTOCONTEXT_OFFLINE" in kit.run("solve", "Goal", "--provider", "openai", "--dry-run").stderr


def test_package_json_may_hold_the_projects_settings(kit):
    kit.write("package.json", '{"autoctx": {"provider": "mock"}}')
    assert kit.json("whoami")["provider"] == "deterministic"
