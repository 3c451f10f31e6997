from chat import chat


def route(context: dict[str, str], case: dict) -> str:
    return chat(context["prompt"], case["input"])
