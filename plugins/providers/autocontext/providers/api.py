from autocontext.providers.prices import list_price

__all__ = ["list_price"]
