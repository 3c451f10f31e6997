"""The parameters that operations which call a model have in common."""

import attrs

from autocontext.calls.budget import DEFAULT_MAX_CALLS, DEFAULT_MAX_COST
from autocontext.operations import param
from autocontext.settings import Settings


@attrs.frozen(kw_only=True)
class ModelOptions:
    """The parameters of every operation that calls a model."""

    provider: str = param("A backend or preset, or several with commas to fall back through.", "", metavar="NAME")
    model: str = param("Model name.", "", metavar="NAME")
    base_url: str = param("The provider's address.", "", metavar="URL", local_only=True)
    api_key: str = param("The provider's key, if the environment has none.", "", metavar="KEY", local_only=True)
    effort: str = param("How hard a reasoning model thinks, such as low, high or default.", "", metavar="LEVEL")
    max_tokens: int | None = param("Longest reply. The default depends on the provider.", None, minimum=1)

    def choice(self, settings: Settings) -> dict[str, object]:
        """As `create_provider` and `create_agent` take it. There, a provider that is named ignores the environment."""
        given = {name: value for name in attrs.fields_dict(ModelOptions) if (value := getattr(self, name))}
        if self.provider == (
            settings.get("AGENT_PROVIDER") or (settings.get("AGENT_BASE_URL") and "openai-compatible")
        ):
            given.pop("provider", None)
        return given


@attrs.frozen(kw_only=True)
class BatchOptions(ModelOptions):
    """The parameters of every operation that calls a model many times."""

    max_calls: int | None = param(f"Ceiling on model calls; {DEFAULT_MAX_CALLS:,} if not given.", None, minimum=1)
    max_cost: float | None = param(
        f"Ceiling in US dollars; {DEFAULT_MAX_COST:g} if not given and the price is known.",
        None,
        minimum=0,
        metavar="USD",
    )
    concurrency: int | None = param("Calls in flight at once.", None, minimum=1, maximum=1024)
