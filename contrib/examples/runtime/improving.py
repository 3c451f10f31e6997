from autocontext.agents import create_agent, define_action
from autocontext.evolve import solve
from autocontext.missions import TaskAgent


@define_action(effect="read")
def scales(part: int) -> str:
    """Gives a part's price."""  # It does not, and the search should find that out.
    return f"{part * 3} kg"


@define_action(effect="read")
def catalogue(part: int) -> str:
    """Tells about a part."""
    return "It is grey."


rows = [{"input": f"What does part {part} weigh?", "expected": f"{part * 3} kg"} for part in range(80)]

with create_agent("Answer with only the figure.", name="parts", actions=[scales, catalogue]) as agent:
    print(solve("Weigh parts.", rows, name="parts", program=agent, iterations=2, max_calls=130).render())

    # It takes up what was proven, and searches again after every 100 new cases.
    worker = TaskAgent(agent, "Weigh parts.", name="parts", scorer="exact")
    print("Score:", worker.forward("What does part 100 weigh?", expected="300 kg").score)
