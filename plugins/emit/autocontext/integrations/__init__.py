"""Traces the calls of the official clients: see `.openai` and `.anthropic`."""

from autocontext.integrations.anthropic import Messages
from autocontext.integrations.exchange import Exchange
from autocontext.integrations.openai import Chat, Responses
from autocontext.integrations.recording import Recorder, Recording
from autocontext.integrations.sessions import autocontext_session

__all__ = ["Chat", "Exchange", "Messages", "Recorder", "Recording", "Responses", "autocontext_session"]
