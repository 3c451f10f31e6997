"""Which events the feed shows, and how much of each."""

from typing import Literal, get_args

import attrs

from autocontext.records import Json
from autocontext.text import one_line

Focus = Literal["all", "runtime", "prompts", "commands", "children", "errors"]
Detail = Literal["quiet", "normal", "verbose"]
USAGE = f"/activity [status|reset|<{'|'.join(get_args(Focus))}> [{'|'.join(get_args(Detail))}]]"
_KINDS = {
    "prompt_submitted": ("prompts", "prompt"),
    "assistant_message": ("prompts", "assistant"),
    "shell_command": ("commands", "shell"),
    "tool_call": ("commands", "tool"),
    "child_task_started": ("children", "child started"),
    "child_task_completed": ("children", "child completed"),
}
_GISTS = ("error", "prompt", "text", "result", "stdout", "argsSummary", "summary", "childSessionId")
_LENGTHS = {"normal": 120, "verbose": 2000}


@attrs.frozen
class Setting:
    focus: Focus = "all"
    detail: Detail = "normal"

    def __str__(self) -> str:
        return f"{self.focus} {self.detail}"

    def line(self, envelope: Json) -> str:
        """Empty for an event that is filtered out."""
        event = envelope["payload"].get("event") if envelope["channel"] == "runtime_session" else None
        payload = (event or envelope)["payload"]
        group, label = _KINDS.get(event["eventType"], ("", event["eventType"])) if event else ("", envelope["event"])
        if self.focus not in ("all", group, "runtime" if event else "", "errors" if is_failure(envelope) else ""):
            return ""
        subject = event["sessionId"] if event else payload.get("run_id") or payload.get("mission_id")
        named = (payload.get(key) for key in ("toolName", "commandName", "role", "phase"))
        head = " ".join(map(str, filter(None, (subject, label.removeprefix("run_").replace("_", " "), *named))))
        if self.detail == "quiet":
            return head
        gist = one_line(str(next(filter(None, map(payload.get, _GISTS)), "")), _LENGTHS[self.detail])
        rest = (f"{key}={value}" for key, value in payload.items() if key not in _GISTS and value not in ("", None, {}))
        return " ".join(
            filter(None, (head + ":" * bool(gist), gist, one_line(" ".join(rest), 600) * (self.detail == "verbose")))
        )


def is_failure(envelope: Json) -> bool:
    payload = (envelope["payload"].get("event") or envelope)["payload"]
    ended_badly = envelope["event"] == "run_failed" or payload.get("status") == "failed"
    return bool(ended_badly or payload.get("error") or payload.get("isError") or payload.get("exitCode"))
