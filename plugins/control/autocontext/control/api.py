from autocontext.control.plane import Plane

__all__ = ["Plane"]
