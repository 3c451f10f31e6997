import asyncio
import json

import pytest

from autocontext.calls import ModelOptions, ModelRef, Roles
from autocontext.errors import InputError

HERE, THERE = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


def resolve(kit, role="competitor", main=True, fallback=None, **flags):
    route = asyncio.run(Roles(kit.app(), ModelOptions(**flags)).route(role, main=main, usual=fallback))
    return route.ref.provider, route.ref.base_url, route.api_key


def test_a_key_is_enough_to_choose_a_provider(kit):
    with pytest.raises(InputError, match="No model is configured"):
        resolve(kit)
    kit.setenv(OPENAI_API_KEY="open")
    assert resolve(kit) == ("openai", "", "open")


def test_models_resolve_by_flag_then_environment_then_project(kit):
    def model(**flags):
        return asyncio.run(Roles(kit.app(), ModelOptions(**flags)).route("judge")).ref.model

    kit.write(".autoctx.json", json.dumps({"provider": "ollama", "model": "project"}))
    assert model() == "project"
    kit.setenv(AUTOCONTEXT_AGENT_DEFAULT_MODEL="shared")
    assert model() == "shared"
    kit.setenv(AUTOCONTEXT_JUDGE_MODEL="own")
    assert (model(), model(model="flag")) == ("own", "flag")


def test_a_role_with_its_own_provider_or_address_gets_no_other_key(kit):
    kit.setenv(
        AUTOCONTEXT_AGENT_PROVIDER="openai-compatible",
        AUTOCONTEXT_AGENT_BASE_URL=HERE,
        AUTOCONTEXT_AGENT_API_KEY="shared",
        AUTOCONTEXT_COACH_BASE_URL=THERE,
        AUTOCONTEXT_JUDGE_PROVIDER="anthropic",
        ANTHROPIC_API_KEY="claude",
    )
    assert resolve(kit, "analyst", main=False) == ("openai-compatible", HERE, "shared")
    assert resolve(kit, "coach", main=False) == ("openai-compatible", THERE, "")
    assert resolve(kit, "judge", main=False) == ("anthropic", "", "claude")
    assert resolve(kit, provider="openai") == ("openai", "", "")


def test_a_vendors_key_never_goes_to_a_compatible_server(kit):
    kit.setenv(OPENAI_API_KEY="open", ANTHROPIC_API_KEY="claude")
    assert resolve(kit, base_url=HERE) == ("openai-compatible", HERE, "")


def test_neither_a_project_file_nor_a_bundle_can_steer_a_key(kit):
    kit.setenv(AUTOCONTEXT_AGENT_API_KEY="mine")
    assert resolve(kit, fallback=ModelRef("openai", "m")) == ("openai", "", "")
    kit.write(".autoctx.json", json.dumps({"provider": "openai", "base_url": THERE, "baseUrl": THERE}))
    assert resolve(kit) == ("openai", "", "")


def test_a_resumed_run_does_not_take_a_key_set_for_another_address(kit):
    kit.setenv(AUTOCONTEXT_AGENT_BASE_URL=THERE, AUTOCONTEXT_AGENT_API_KEY="there")
    roles = Roles(kit.app(), ModelOptions())
    routes = (roles.pinned("competitor", ModelRef("openai-compatible", "m", url)) for url in (HERE, THERE))
    assert [asyncio.run(route).api_key for route in routes] == ["", "there"]


@pytest.mark.parametrize("url", ["localhost:1", "http://me:hunter22@127.0.0.1:1", "http://127.0.0.1:1?key=hunter22"])
def test_a_bad_address_is_refused_without_repeating_it(kit, url):
    with pytest.raises(InputError, match="A base URL looks like") as caught:
        resolve(kit, base_url=url)
    assert "hunter22" not in str(caught.value)


def test_a_login_with_its_own_address_and_key_is_not_sent_the_providers_key(kit):
    kit.write(".config/credentials.json", json.dumps({"providers": {"openai": {"apiKey": "its", "baseUrl": HERE}}}))
    kit.setenv(OPENAI_API_KEY="open")
    assert resolve(kit, provider="openai") == ("openai", HERE, "its")
    resumed = Roles(kit.app(), ModelOptions()).pinned("competitor", ModelRef("openai", "m", HERE))
    assert asyncio.run(resumed).api_key == "its"
