"""Every autoctx command imports this module, so it only declares."""

from autocontext import Backend, hookimpl


@hookimpl
def providers() -> list[Backend]:
    return [
        Backend(
            "cohere",
            "Cohere's Chat API.",
            "autoctx_cohere.provider:Cohere",
            default_model="command-a-03-2025",
            key_variables=("CO_API_KEY",),
            base_url="https://api.cohere.com",
        )
    ]
