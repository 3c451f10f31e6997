import attrs

from autocontext.agents import create_agent


def stock(item: str) -> int:
    """How many of an item are in the warehouse."""
    return {"kettle": 12, "toaster": 0}.get(item.lower(), 0)


@attrs.frozen
class Order:
    item: str
    quantity: int


with create_agent("You run a warehouse. Look things up.", actions=[stock], storage=True) as agent:
    chat = agent.session("ada")
    for event in chat.stream("How many of the item 'kettle' are there?"):
        print(event.text, end="", flush=True)
    result = chat.send("Order all of them.", output=Order)
    print(f"\n{result.output}, in {result.calls} call(s) costing {result.cost_usd}")
    print(agent.inspect_harness().tools)
