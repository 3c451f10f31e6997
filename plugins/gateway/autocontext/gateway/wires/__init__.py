"""The protocols that clients speak to us."""

from autocontext.gateway.wires.chat import Chat
from autocontext.gateway.wires.messages import Messages
from autocontext.gateway.wires.responses import Responses
from autocontext.gateway.wires.wire import Slot, Wire, message, tool, understood

WIRES: tuple[type[Wire], ...] = (Chat, Responses, Messages)
__all__ = ["WIRES", "Chat", "Messages", "Slot", "Wire", "message", "tool", "understood"]
