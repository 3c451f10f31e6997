import sys

from autocontext.agents import McpServer, create_agent, retrieval_actions
from autocontext.retrieval import Documents, LocalMemory


async def announce(call, following):
    result = await following(call)
    print(f"{call.name} gave: {result.text}")
    return result


handbook = Documents({"hours.md": "The shop opens at nine, and shuts at five."})

with create_agent(
    actions=retrieval_actions(handbook),
    mcp=[McpServer(command=[sys.executable, "clock.py"], prefix="clock")],
    skills="skills",
    memory=LocalMemory("runs/memory.sqlite3"),
    middleware=[announce],
) as agent:
    print(agent.send("Write today's notice of our opening hours as a haiku, and remember that I like haiku."))
