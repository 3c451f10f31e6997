import json
import subprocess
import sys

import pytest

from autocontext.calls.ledger import SCHEMA
from tests.server import failure
from tests.wires import speaking

KEY = "a-key-that-is-never-shown"


def autoctx(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "autocontext", *arguments], capture_output=True, text=True, **options)


def test_init_keeps_what_is_there_and_can_be_repeated(kit):
    guide = kit.write("CLAUDE.md", "# Ours\r\n\r\nBe kind.\r\n")
    (kit.folder / "AGENTS.md").symlink_to(guide)
    config = kit.write(".autoctx.json", '{"gens": 3, "mine": true}')
    kit.json("init", "--provider", "groq")
    assert json.loads(config.read_text()) == {"gens": 3, "mine": True, "provider": "groq"}
    assert guide.read_bytes().startswith(b"# Ours\r\n\r\nBe kind.\r\n\r\n<!-- autoctx:start -->\r\n")
    assert kit.json("init")["written"] == []
    assert (kit.json("whoami")["provider"], (kit.folder / "AGENTS.md").is_symlink()) == ("groq", True)


def test_a_login_is_private_is_used_and_is_never_shown(kit, server):
    server.respond = speaking()
    saved = autoctx("login", "--provider", "openai", "--base-url", server.url, "--model", "m", input=f"{KEY}\n")
    path = kit.folder / ".config/credentials.json"
    assert (path.stat().st_mode & 0o777, json.loads(path.read_text())["providers"]["openai"]["apiKey"]) == (0o600, KEY)
    results = [kit.run(*command.split()) for command in ("whoami", "providers --json", "capabilities", "doctor --call")]
    assert [result.exit_code for result in results] == [0] * 4
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    assert not any(KEY in result.stdout + result.stderr for result in (saved, *results))
    assert kit.json("whoami", "--provider", "openai", "--base-url", "http://127.0.0.1:1")["key_source"] == ""
    assert (kit.json("logout")["removed"], KEY in path.read_text()) == (["openai"], False)


def test_a_file_with_one_login_and_a_command_for_its_key(kit, server):
    server.respond = speaking()
    login = {"provider": "groq", "apiKey": "!echo fetched", "baseUrl": server.url}
    kit.write(".config/credentials.json", json.dumps(login))
    assert kit.json("models")["models"] == ["m"]
    assert server.requests[0].headers["authorization"] == "Bearer fetched"
    kit.json("login", "--provider", "mistral", "--key", "other")
    assert kit.json("whoami")["saved_logins"] == ["groq", "mistral"]


def test_a_damaged_file_is_not_written_over(kit):
    path = kit.write(".config/credentials.json", f'{{"providers": {{"openai": {{"apiKey": "{KEY}"')
    result = kit.run("login", "--provider", "groq", "--key", "new")
    assert (result.exit_code, KEY in result.stderr, KEY in path.read_text()) == (2, False, True)


def test_a_server_is_checked_before_it_is_saved(kit, server):
    server.replies(failure(404))
    assert kit.run("login", "--provider", "ollama", "--base-url", server.url).exit_code == 2
    server.respond = speaking()
    kit.json("login", "--provider", "ollama", "--base-url", server.url)
    assert kit.json("whoami")["base_url"] == server.url


def test_providers_says_what_each_lacks(kit):
    kit.setenv(MISTRAL_API_KEY="set")
    found = {entry["name"]: entry for entry in kit.json("providers")["providers"]}
    assert [found[name]["ready"] for name in ("mistral", "groq", "ollama", "codex")] == [True, False, None, None]
    assert "GROQ_API_KEY" in found["groq"]["detail"]


def test_doctor_finds_what_is_wrong(kit, server):
    kit.write("runs/autocontext.sqlite3", "not a database")
    server.replies(failure(401))
    kit.setenv(OPENAI_API_KEY="wrong", OPENAI_BASE_URL=server.url)
    result = kit.run("doctor", "--call", "--json")
    failed = [check["name"] for check in json.loads(result.stdout)["checks"] if not check["ok"]]
    assert (result.exit_code, failed) == (1, ["store", "models"])


@pytest.mark.parametrize("tables", ["evolve", "missions_work", "sessions"])
def test_doctor_refuses_a_store_from_a_newer_version(kit, tables):
    def note(*step):
        db.table("_sqlite_migrations").insert(dict(zip(("migration_set", "name"), step, strict=True), applied_at=""))

    db = kit.app().store.open(SCHEMA)
    note("uninstalled", "v1")
    assert kit.run("doctor", "--provider", "deterministic").exit_code == 0
    note(tables, "v99")
    result = kit.run("doctor", "--provider", "deterministic")
    assert (result.exit_code, "newer" in result.stdout, "Upgrade" in result.stdout) == (1, True, True)


def test_capabilities_knows_the_project(kit):
    kit.write("rows.csv", "input,expected\n" + "".join(f"{n},{n % 2}\n" for n in range(30)))
    kit.json("solve", "Parity", "--data", "rows.csv", "--provider", "deterministic", "--iterations", 1)
    described = json.loads(kit.run("capabilities").stdout)
    assert ({"parity", "othello"} < set(described["scenarios"]), described["project"]["active_runs"]) == (True, [])
    assert described["version"] == kit.json("version")["version"]


@pytest.mark.parametrize(("words", "completed"), [("autoctx lin", "lineage"), ("autoctx solve --dry", "--dry-run")])
def test_completion_in_a_real_bash(kit, words, completed):
    script = f"""
        PATH={sys.executable.rpartition("/")[0]}:$PATH; eval "$(autoctx completion bash)"
        COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; _autoctx_completion autoctx; echo "${{COMPREPLY[@]}}" """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.strip() == completed


def test_init_takes_over_the_settings_of_a_package_json(kit):
    kit.write("package.json", json.dumps({"autoctx": {"provider": "deterministic", "runsDir": "var/runs"}}))
    kit.json("init")
    assert (kit.json("whoami")["provider"], kit.app().runs_folder.parts[-2:]) == ("deterministic", ("var", "runs"))
