"""Plays one scripted model over each wire protocol that a backend, or the agent behind one, may speak."""

import json

TOKENS_IN, TOKENS_OUT = 30, 7


def speaking(text="ok", call=None, cut_off=False):
    """A `respond` for the server. `call` is a tool's name and arguments, asked for until a result comes back."""

    def respond(request):
        path = request.path.partition("?")[0]
        if path.endswith("/models"):
            return {"data": [{"id": "m"}]}
        if path.endswith("/api/show"):
            return {"capabilities": ["completion", "vision"]}
        if path.endswith("/api/tags"):
            return {"models": [{"name": "m"}]}
        if path.endswith(("/embeddings", "/api/embed")):
            vectors = [[len(item), 1] for item in request.body["input"]]
            data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)][::-1]
            return {"data": data, "embeddings": vectors, "usage": {"prompt_tokens": 3}, "prompt_eval_count": 3}
        answered = any(sign in json.dumps(request.body) for sign in RESULT_SIGNS)
        for ending, wire in WIRES.items():
            if path.endswith(ending):
                return wire(request.body, text, None if answered else call, cut_off)
        return 404, {"error": {"message": f"no {path}"}}, {}

    return respond


def events(*payloads, named=False):
    lines = (
        (f"event: {payload['type']}\n" if named else "")
        + f"data: {payload if isinstance(payload, str) else json.dumps(payload, ensure_ascii=False)}\n\n"
        for payload in payloads
    )
    return 200, "".join(lines), {"content-type": "text/event-stream"}


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def chat_completions(body, text, call, cut_off):
    finish = "length" if cut_off else "tool_calls" if call else "stop"
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    signed = {"id": "call_1", "type": "function", "extra_content": {"google": {"thought_signature": "sig"}}}
    if not body.get("stream"):
        calls = [signed | {"function": {"name": call[0], "arguments": json.dumps(call[1])}}] if call else None
        message = {"role": "assistant", "content": None if call else text, "tool_calls": calls}
        return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    deltas = [{"role": "assistant", "content": piece} for piece in halves(text)]
    if call:
        deltas = [{"tool_calls": [signed | {"index": 0, "function": {"name": call[0], "arguments": ""}}]}]
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": p}}]} for p in halves(json.dumps(call[1]))]
    chunks = [
        {"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        for delta in deltas
    ]
    last = {
        "id": "c",
        "object": "chat.completion.chunk",
        "choices": [{"index": 0, "delta": {}, "finish_reason": finish}],
    }
    return events(
        *chunks, last, {"id": "c", "object": "chat.completion.chunk", "choices": [], "usage": usage}, "[DONE]"
    )


def messages(body, text, call, cut_off):
    stop = "max_tokens" if cut_off else "tool_use" if call else "end_turn"
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}
    if not body.get("stream"):
        used = call and [thinking, {"type": "tool_use", "id": "call_1", "name": call[0], "input": call[1]}]
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        return head | {"content": used or [{"type": "text", "text": text}], "stop_reason": stop, "usage": usage}
    blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in halves(text)])]
    if call:
        thoughts = [{"type": "thinking_delta", "thinking": "Hm."}, {"type": "signature_delta", "signature": "sig"}]
        pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in halves(json.dumps(call[1]))]
        used = {"type": "tool_use", "id": "call_1", "name": call[0], "input": {}}
        blocks = [({"type": "thinking", "thinking": ""}, thoughts), (used, pieces)]
    opening = head | {"content": [], "stop_reason": None, "usage": {"input_tokens": TOKENS_IN, "output_tokens": 1}}
    sent = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, (block, deltas) in enumerate(blocks):
        sent.append({"type": "content_block_start", "index": index, "content_block": block})
        sent += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        sent.append({"type": "content_block_stop", "index": index})
    sent.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": TOKENS_OUT}})
    return events(*sent, {"type": "message_stop"}, named=True)


def ollama_chat(body, text, call, cut_off):
    calls = {"tool_calls": [{"function": {"name": call[0], "arguments": call[1]}}]} if call else {}
    last = {"done": True, "done_reason": "length" if cut_off else "stop"}
    last |= {"prompt_eval_count": TOKENS_IN, "eval_count": TOKENS_OUT}
    if not body["stream"]:
        return last | {"message": {"role": "assistant", "content": "" if call else text, **calls}}
    said = [{"content": "", **calls}] if call else [{"content": piece} for piece in halves(text)]
    lines = [*({"message": message, "done": False} for message in said), last | {"message": {"content": ""}}]
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


def cohere_chat(body, text, call, cut_off):
    usage = {"billed_units": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}}
    message = {"role": "assistant", "content": [{"type": "text", "text": text}]}
    return {"message": message, "finish_reason": "MAX_TOKENS" if cut_off else "COMPLETE", "usage": usage}


def responses(body, text, call, cut_off):
    item = {"type": "message", "id": "m1", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if call:
        item = {"type": "function_call", "call_id": "call_1", "name": call[0], "arguments": json.dumps(call[1])}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    if not body.get("stream"):
        return {"id": "r1", "object": "response", "status": "completed", "output": [item], "usage": usage}
    pieces = [] if call else [{"type": "response.output_text.delta", "delta": piece} for piece in halves(text)]
    return events(
        {"type": "response.created", "response": {"id": "r1"}},
        {"type": "response.output_item.added", "item": item | {"content": []}},
        *pieces,
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r1", "status": "completed", "usage": usage}},
        named=True,
    )


def generate_content(body, text, call, cut_off):
    parts = [{"functionCall": {"name": call[0], "args": call[1]}}] if call else [{"text": p} for p in halves(text)]
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    chunks[-1]["candidates"][0]["finishReason"] = "MAX_TOKENS" if cut_off else "STOP"
    counts = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
    chunks[-1]["usageMetadata"] = counts | {"totalTokenCount": TOKENS_IN + TOKENS_OUT}
    # Gemini's own client takes a bare U+2028 for the end of a line.
    return events(*map(json.dumps, chunks))


RESULT_SIGNS = ('"role": "tool"', '"type": "tool_result"', '"function_call_output"', '"functionResponse"')
WIRES = {
    "/chat/completions": chat_completions,
    "/v1/messages": messages,
    "/api/chat": ollama_chat,
    "/v2/chat": cohere_chat,
    "/responses": responses,
    ":streamGenerateContent": generate_content,
}
