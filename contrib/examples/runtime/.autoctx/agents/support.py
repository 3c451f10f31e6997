triggers = {"webhook": True}


async def handle(ctx):
    runtime = await ctx.init(instructions="You answer a shop's customers, briefly.")
    session = await runtime.session(ctx.id)
    reply = await session.prompt(ctx.payload["message"])
    return {"text": reply.text, "cost_usd": reply.cost_usd}
