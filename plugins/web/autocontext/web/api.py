from autocontext.web.guard import Guard
from autocontext.web.serving import NotFoundError, json_app, serve

__all__ = ["Guard", "NotFoundError", "json_app", "serve"]
