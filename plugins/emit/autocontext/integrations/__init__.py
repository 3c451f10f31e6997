"""Traces the calls of the official clients: see `.openai` and `.anthropic`."""
