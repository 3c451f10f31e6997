"""The model client that these agents share. Yours would be a vendor's SDK."""

import json
import os
from urllib.request import Request, urlopen


def chat(system: str, user: str) -> str:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    body = {
        "model": os.environ["AUTOCONTEXT_AGENT_DEFAULT_MODEL"],
        "messages": messages,
        "max_tokens": 60,
        "temperature": 0,
    }
    headers = {
        "content-type": "application/json",
        "authorization": f"Bearer {os.environ.get('AUTOCONTEXT_AGENT_API_KEY', 'none')}",
    }
    url = os.environ["AUTOCONTEXT_AGENT_BASE_URL"] + "/chat/completions"
    with urlopen(Request(url, json.dumps(body).encode(), headers), timeout=120) as response:
        return json.load(response)["choices"][0]["message"]["content"].strip()
