from autocontext.a2a.client import A2AClient
from autocontext.a2a.server import a2a_application

__all__ = ["A2AClient", "a2a_application"]
