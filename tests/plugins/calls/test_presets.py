import pytest

from autocontext.calls import create_provider
from autocontext.errors import BudgetError, InputError, ProviderError
from tests.server import failure

PRESETS = """
provider_name: Fast
token_budget: 128000
provider_presets:
  Fast:
    type: openai_compatible
    model: small
    base_url: ${HOST}/v1
    api_key: $FAST_KEY
    temperature: 0.5
    max_tokens: 99
    top_k: 3
    extra_kwargs: {seed: 1}
    price: {input: 1000, output: 1000}
  unused: {provider: openai, api_key: "${NEVER_SET}"}
  keyless: {provider: openai, base_url: "${HOST}"}
"""


@pytest.fixture
def presets(kit, server):
    kit.write(".config/presets.yaml", PRESETS)
    kit.setenv(HOST=server.url, FAST_KEY="fast-key")


def test_a_preset_is_the_default_and_its_settings_are_sent(presets, server):
    with create_provider() as client:
        assert client.complete("Hi").cost_usd == pytest.approx(0.012)
    [sent] = server.requests
    assert sent.headers["authorization"] == "Bearer fast-key"
    assert sent.body | {"messages": []} == {
        "model": "small",
        "messages": [],
        "max_tokens": 99,
        "temperature": 0.5,
        "top_k": 3,
        "seed": 1,
    }


def test_a_stated_price_lets_a_cost_ceiling_be_kept(presets):
    with create_provider("fast", max_cost=0.01) as client, pytest.raises(BudgetError):
        client.complete("Hi")


def test_an_unset_variable_is_named(presets):
    with pytest.raises(InputError, match="preset unused: the variable NEVER_SET is not set"):
        create_provider("unused")


def test_a_presets_key_and_address_stay_together(kit, presets, server):
    kit.setenv(AUTOCONTEXT_AGENT_BASE_URL="http://127.0.0.1:1", OPENAI_API_KEY="for-openai-alone")
    assert kit.json("whoami", "--provider", "fast")["base_url"] == f"{server.url}/v1"
    assert "needs a key" in kit.json("whoami", "--provider", "keyless")["problem"]


def test_a_file_in_the_project_is_read_only_when_named(kit):
    kit.write("presets.yaml", "provider_presets: {mine: {provider: mock}}")
    kit.write(".autoctx.json", '{"provider": "mine", "presets": "presets.yaml"}')
    assert kit.run("whoami").exit_code == 2
    kit.setenv(AUTOCONTEXT_PRESETS="presets.yaml")
    assert kit.json("whoami")["provider"] == "deterministic"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("provider_presets:\n  a:\n\tapi_key: hunter22", "line 3: not valid YAML"),
        ("a: {provider: openai}", "under `provider_presets:`"),
        ("provider_presets: {a: {model: m}}", "needs a `provider`"),
        ("provider_presets: {a: {provider: openai, timeout: soon}}", "timeout: expected a number"),
        ("provider_presets: {a: {provider: openai, api_key: [hunter22]}}", "api_key must be text"),
        ("provider_presets: {a: &a {provider: openai, again: *a}}", "contains itself"),
        ("provider_presets: {a: !!python/object/apply:os.getcwd []}", "not valid YAML"),
    ],
)
def test_a_bad_file_is_explained_without_quoting_a_key(kit, text, cause):
    kit.write(".config/presets.yaml", text)
    result = kit.run("whoami", "--provider", "a")
    assert (result.exit_code, cause in result.stderr, "hunter22" in result.stderr) == (2, True, False)


@pytest.mark.parametrize(("url", "key"), [("baseUrl", "apiKey"), ("baseurl", "apikey"), ("Base-URL", "API_KEY")])
def test_settings_may_be_spelt_in_any_case(kit, server, url, key):
    with create_provider({"provider": "openai", url: server.url, key: "own-key"}) as client:
        client.complete("Hi")
    assert (server.requests[0].headers["authorization"], key in server.requests[0].body) == ("Bearer own-key", False)


@pytest.mark.parametrize(
    ("typo", "meant"), [("max_call", "max_calls"), ("api_base", "base_url"), ("token", "api_key"), ("modle", "model")]
)
def test_a_misspelt_setting_is_not_sent_in_the_body(kit, typo, meant):
    with pytest.raises(InputError, match=f"no setting {typo}. Use {meant}"):
        create_provider("deterministic", **{typo: "1"})


def test_flags_that_a_preset_outranks_are_not_passed_over_in_silence(kit, presets, server):
    judge = ("judge", "-p", "task", "-o", "output", "-r", "rubric", "--provider", "fast")
    moved = kit.run(*judge, "--base-url", f"{server.url}/other")
    assert (moved.exit_code, "takes no base URL" in moved.stderr, server.requests) == (2, True, [])
    assert "--api-key is not used" in kit.run(*judge, "--api-key", "another").stderr


def test_a_secret_in_a_header_is_masked(kit, server):
    server.replies(failure(401, "Bad Token in-a-header-0001"))
    with pytest.raises(ProviderError, match=r"Bad Token \[redacted\]"):
        create_provider(base_url=server.url, model="m", headers={"Authorization": "Token in-a-header-0001"}).complete(
            "Hi"
        )
