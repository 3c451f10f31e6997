from autocontext.gateway.agui_sequence import verify_agui_event_sequence
from autocontext.gateway.library import Gateway, make_gateway

__all__ = ["Gateway", "make_gateway", "verify_agui_event_sequence"]
