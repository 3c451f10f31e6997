"""Routes each line of standard input, `USER<tab>TEXT`, and prints the reply's id and text."""

import sys

from openai import OpenAI

from autocontext.errors import InputError
from autocontext.integrations.openai import autocontext_session
from autocontext.knowledge import load

PROMPT = "Name the depot for this parcel."
client = OpenAI()


def route(text: str) -> tuple[str, str]:
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    try:
        messages = load("depots").messages(messages)
    except InputError:
        print("No context is active yet, so the app's own prompt is used.", file=sys.stderr)
    reply = client.chat.completions.create(model="small", messages=messages)
    return reply.id, reply.choices[0].message.content


for line in sys.stdin:
    user, _, text = line.strip().partition("\t")
    with autocontext_session(user_id=user):
        print(*route(text), sep="\t")
