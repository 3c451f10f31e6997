"""Agents whose model is the test server, reading from a script."""

import json
from contextlib import ExitStack

from autocontext.agents import create_agent
from tests.server import completion
from tests.wires import events


def calls(*asked):
    """A reply that calls tools, each given as (name, arguments)."""
    functions = [{"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)} for name, a in asked]
    return [{"index": n, "id": f"call-{n}", "type": "function", "function": f} for n, f in enumerate(functions)]


def call(name, /, **arguments):
    return calls((name, arguments))


def spoken(request, line):
    """`line` is text, tool calls, or a whole HTTP reply."""
    if not isinstance(line, str | list):
        return line
    text, tools = (line, None) if isinstance(line, str) else ("", line)
    whole = completion(text, "tool_calls" if tools else "stop")
    [choice] = whole["choices"]
    choice["message"]["tool_calls"] = tools
    if not request.body.get("stream"):
        return whole
    deltas = [{"content": text[start : start + 5]} for start in range(0, len(text), 5)] or [{"tool_calls": tools}]
    ending = {"choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}], "usage": whole["usage"]}
    return events(*({"choices": [{"delta": delta}]} for delta in deltas), ending)


class Stage(ExitStack):
    def __init__(self, server):
        super().__init__()
        self.server = server
        self.llm = {"provider": "openai-compatible", "base_url": server.url, "model": "m", "max_retries": 0}
        self.llm["price"] = {"input": 1, "output": 1}

    def improvise(self, reply):
        """`reply` is given the messages."""
        self.server.respond = lambda request: spoken(request, reply(request.body["messages"]))

    def script(self, *lines):
        """In turn, and then the last message back."""
        waiting = list(lines)
        self.improvise(lambda messages: waiting.pop(0) if waiting else messages[-1]["content"])

    def configure(self, kit):
        """Make this the model of every command."""
        kit.write(".config/.gitignore", "*")
        kit.write(".config/presets.yaml", json.dumps({"provider_name": "mock", "provider_presets": {"mock": self.llm}}))

    def edit(self, *attempts):
        """Write these files in each task, or those that a function of the task gives, and claim success."""
        waiting = list(attempts)

        def reply(messages):
            if len(messages) > 2 or not waiting:
                return "All done."
            files = files(messages[1]["content"]) if callable(files := waiting.pop(0)) else files
            return calls(*(("write_file", {"path": path, "content": text}) for path, text in files.items()))

        self.improvise(reply)

    def trust_descriptions(self):
        """Play an agent that weighs parts, and a coach who reads its traces. Returns what the coach will say."""
        lesson = {"diagnosis": "", "lesson": "It gives the weight.", "replaces": "", "component": "tool-scales"}

        def reply(body):
            last = body["messages"][-1]
            if "tools" not in body:
                understood = all(part in last["content"] for part in ("called catalogue", "Gives a part's price."))
                return json.dumps(lesson if understood else {})
            if last["role"] == "tool":
                return last["content"]
            fitting = (tool["function"]["name"] for tool in body["tools"] if "weight" in json.dumps(tool))
            return call(next(fitting, "catalogue"), part=int(last["content"].split()[3]))

        self.server.respond = lambda request: spoken(request, reply(request.body))
        return lesson

    def agent(self, instructions="", **options):
        return self.enter_context(create_agent(instructions, **{"llm": self.llm} | options))

    def result_of(self, line, message="Go.", **options):
        """What the model is told after one reply."""
        self.script(line)
        return self.agent(**options).send(message).text

    @property
    def messages(self):
        return self.server.requests[-1].body["messages"]

    @property
    def tools(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.server.requests[-1].body.get("tools", ())}

    @property
    def sent(self):
        return json.dumps([request.body for request in self.server.requests])
