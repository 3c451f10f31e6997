from autocontext.retrieval.index import Index

__all__ = ["Index"]
