"""The commands that set autoctx up and check it."""

from autocontext import Effect, Offer, Op, hookimpl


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
