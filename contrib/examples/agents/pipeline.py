import asyncio

from chat import chat


async def route(context: dict[str, str], case: dict) -> dict:
    summary = await asyncio.to_thread(chat, context["summarise"], case["input"])
    team = await asyncio.to_thread(chat, context["choose"], summary)
    return {"output": team, "trace": {"summarise": summary, "choose": team}}
