from autocontext.web.guard import MOST_BODY_BYTES, Guard, token_or_new
from autocontext.web.serving import NotFoundError, json_app, json_body, json_response, listening, refused, serve

__all__ = [
    "MOST_BODY_BYTES",
    "Guard",
    "NotFoundError",
    "json_app",
    "json_body",
    "json_response",
    "listening",
    "refused",
    "serve",
    "token_or_new",
]
