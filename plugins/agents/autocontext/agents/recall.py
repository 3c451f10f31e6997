"""Tools for documents and for memory, and a memory that is reached over HTTP."""

from collections.abc import Sequence
from typing import Any

import attrs

from autocontext.agents.actions import Action, ActionCall, define_action
from autocontext.agents.jobs import current_job
from autocontext.errors import AutoctxError
from autocontext.records import Json, structure
from autocontext.redaction import protect
from autocontext.retrieval import Documents, Kind, Memory, Recollection

MOST_PASSAGES = 20


def retrieval_actions(documents: Documents, name: str = "search_documents") -> list[Action]:
    def search(query: str, limit: int = 5) -> str:
        """Find passages in the reference documents. Each comes with its source."""
        found = documents.search(query, min(max(limit, 1), MOST_PASSAGES))
        return "\n\n".join(f"[{passage.source}]\n{passage.text}" for passage in found) or "Nothing was found."

    return [define_action(search, name=name, effect="read")]


def memory_actions(memory: Memory) -> list[Action]:
    @define_action(effect="write")
    def remember(call: ActionCall, fact: str) -> str:
        """Keep a fact for later conversations. Make it stand on its own."""
        if not current_job().on_trial:
            memory.remember(fact, "fact", call.tenant)
        return "Remembered."

    @define_action(effect="read")
    def recall(call: ActionCall, query: str) -> str:
        """Search what was remembered, and earlier tasks."""
        return listed(memory.recall(query, 5, call.tenant)) or "Nothing comes to mind."

    @define_action(effect="write")
    def forget(call: ActionCall, id: int) -> str:
        """Delete a memory that is wrong or out of date."""
        return "Forgotten." if current_job().on_trial or memory.forget(id, call.tenant) else "There is no such memory."

    return [remember, recall, forget]


def listed(recollections: Sequence[Recollection]) -> str:
    return "\n".join(f"- [{found.id}, {found.at[:10]}] {found.text}" for found in recollections)


@attrs.frozen
class RemoteMemory:
    """What `autoctx agent memory` serves."""

    url: str
    token: str = attrs.field(default="", repr=False)

    def remember(self, text: str, kind: Kind = "fact", tenant: str = "") -> int:
        return int(self._post("remember", text=text, kind=kind, tenant=tenant)["id"])

    def recall(self, query: str, limit: int = 5, tenant: str = "") -> list[Recollection]:
        found = self._post("recall", query=query, limit=limit, tenant=tenant)["memories"]
        return [structure(entry, Recollection) for entry in found]

    def forget(self, id: int, tenant: str = "") -> bool:
        return bool(self._post("forget", id=id, tenant=tenant)["forgotten"])

    def _post(self, route: str, **body: Any) -> Json:
        import httpx

        protect(self.token)
        headers = {"authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            response = httpx.post(f"{self.url.rstrip('/')}/{route}", json=body, headers=headers, timeout=30)
            return dict(response.raise_for_status().json())
        except (httpx.HTTPError, ValueError) as error:
            raise AutoctxError(f"The memory at {self.url} failed: {str(error).splitlines()[0]}") from error
