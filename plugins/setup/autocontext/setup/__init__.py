"""The commands that set autoctx up and check it."""

from autocontext import Effect, Offer, Op, Section, hookimpl


@hookimpl
def operations() -> list[Op]:
    project, logins, survey, health = (f"{__name__}.{name}" for name in ("project", "logins", "survey", "health"))
    ops = [
        Op("init", "Make this folder a project.", f"{project}:init", Effect.WRITES, local_only=True),
        Op("login", "Save a provider's key or address.", f"{logins}:login", Effect.WRITES, local_only=True),
        Op("logout", "Delete saved logins.", f"{logins}:logout", Effect.WRITES, local_only=True),
        Op("whoami", "Say which model would be used, and with whose key.", f"{logins}:whoami", local_only=True),
        Op("providers", "List the providers, and say which are ready.", f"{survey}:providers", tool="list_providers"),
        Op("models", "List a provider's models.", f"{survey}:models", tool="list_models"),
        Op("capabilities", "Describe this installation and project.", f"{project}:capabilities", tool="capabilities"),
        Op("doctor", "Check the set-up, and say what to mend.", f"{health}:doctor", Effect.SPENDS, local_only=True),
        Op("version", "Print the version.", f"{health}:version", local_only=True),
    ]
    return [op._replace(family="discovery") for op in ops]


@hookimpl
def commands() -> list[Offer]:
    return [Offer("completion", "Print a shell's completion script.", f"{__name__}.completion:completion")]


@hookimpl
def sections() -> list[Section]:
    listed = {
        "Start here": "doctor solve show apply export check serve",
        "Runs": "list run status watch wait pause resume cancel lineage replay analyze",
        "Cheaper": "shrink train trigger-distillation export-training-data compress ledger",
        "Production": "gateway instrument traces trace-findings candidate eval promotion harness",
        "Scenarios": "scenario new-scenario judge improve repl benchmark ab-test ecosystem sandbox",
        "Knowledge": "playbook hints feedback archive import-package context-selection hermes",
        "Agents at work": "mission campaign meta experiment agent runtime-sessions",
        "Questions": "simulate investigate",
        "In the background": "queue worker monitor mcp-serve tui",
        "Set-up": "init login logout whoami providers models capabilities plugins completion version",
    }
    return [Section(title, tuple(names.split())) for title, names in listed.items()]
