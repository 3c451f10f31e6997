"""An agent's program that hands its prompt to the test server: relay.py command|cursor-cli|acp URL

As `acp` it is built on the protocol's official SDK. As `cursor-cli` it prints what Cursor documents.
"""

import asyncio
import json
import sys
from pathlib import Path
from urllib.request import Request, urlopen

KIND, URL = sys.argv[1:3]


def ask(**seen):
    with urlopen(Request(f"{URL}/chat/completions", json.dumps(seen | {"argv": sys.argv[3:]}).encode())) as response:
        return json.load(response)["choices"][0]


async def serve_acp():
    import acp
    from acp import schema

    class Agent:
        def on_connect(self, connection):
            self.client, self.mode = connection, "default"

        async def initialize(self, protocol_version, **_):
            prompts = schema.PromptCapabilities(image=True)
            offered = schema.AgentCapabilities(load_session="--forgetful" not in sys.argv, prompt_capabilities=prompts)
            return acp.InitializeResponse(protocol_version=1, agent_capabilities=offered)

        async def new_session(self, cwd, **_):
            modes = [schema.SessionMode(id=name, name=name) for name in ("default", "ask")]
            state = schema.SessionModeState(current_mode_id="default", available_modes=modes)
            return acp.NewSessionResponse(session_id="s1", modes=state)

        async def load_session(self, session_id, **_):
            await self.say(session_id, "Replayed.")
            return acp.LoadSessionResponse()

        async def set_session_mode(self, mode_id, **_):
            self.mode = mode_id

        async def prompt(self, session_id, prompt, **_):
            choice = ask(prompt=[block.model_dump() for block in prompt], session=session_id, mode=self.mode)
            text = choice["message"]["content"]
            for call in choice["message"]["tool_calls"] or ():
                text = await self.use_tool(
                    session_id, call["function"]["name"], json.loads(call["function"]["arguments"])
                )
            await self.say(session_id, text)
            return acp.PromptResponse(stop_reason="max_tokens" if choice["finish_reason"] == "length" else "end_turn")

        async def use_tool(self, session_id, kind, arguments):
            if kind == "unasked":
                started = schema.ToolCallStart(
                    session_update="tool_call", tool_call_id="t", title="Go", status="in_progress"
                )
                await self.client.session_update(session_id=session_id, update=started)
                return "Done."
            places = [schema.ToolCallLocation(path=str(Path(arguments["path"]).absolute()))]
            options = [schema.PermissionOption(option_id=k, name=k, kind=k) for k in ("allow_once", "reject_once")]
            planned = schema.ToolCallStart(
                session_update="tool_call", tool_call_id="t", title="Go", kind=kind, locations=places
            )
            await self.client.session_update(session_id=session_id, update=planned)
            call = schema.ToolCallUpdate(tool_call_id="t")
            decision = await self.client.request_permission(session_id=session_id, tool_call=call, options=options)
            return decision.outcome.option_id

        async def say(self, session_id, text):
            content = schema.TextContentBlock(type="text", text=text)
            chunk = schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
            await self.client.session_update(session_id=session_id, update=chunk)

    await acp.run_agent(Agent())


if KIND == "acp":
    asyncio.run(serve_acp())
else:
    denied = Path(".cursor/cli.json")
    said = ask(prompt=sys.stdin.read(), denied=denied.exists() and denied.read_text())["message"]["content"]
    if KIND == "command":
        print(said)
    else:
        print(json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": said}]}}))
        print(
            json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": said, "session_id": "s"})
        )
