"""Azure OpenAI, which has the Chat Completions API under two forms of address."""

import re
from urllib.parse import urlsplit

import attrs

from autocontext.errors import InputError
from autocontext.models import Endpoint
from autocontext.providers.openai import ChatCompletions


class Azure(ChatCompletions):
    def __init__(self, endpoint: Endpoint) -> None:
        if not endpoint.base_url:
            raise InputError("azure-openai needs its address: set AZURE_OPENAI_ENDPOINT.")
        address = urlsplit(endpoint.base_url)
        self._deployments = re.findall("/openai/deployments/([^/]+)", address.path)
        if self._deployments and address.query:
            path, query = address.path, address.query
        else:
            path, query = address.path.partition("/openai")[0] + "/openai/v1", ""
        moved = attrs.evolve(endpoint, base_url=f"{address.scheme}://{address.netloc}{path}")
        super().__init__(moved, {"api-key": endpoint.api_key}, query)

    async def models(self) -> list[str]:
        """Azure lists the models that could be deployed, which no call can name."""
        return self._deployments
