"""Says whose the calls in a block are."""

from contextvars import ContextVar
from typing import Self


class Session:
    def __init__(self, user_id: object = None, session_id: object = None) -> None:
        self.user_id, self.session_id = user_id, session_id
        self.trace_ids: list[str] = []
        """Of the calls begun in the block, for feedback."""
        self._outer: Session | None = None

    def __enter__(self) -> Self:
        if outer := current.get():
            if self.user_id is None:
                self.user_id = outer.user_id
            if self.session_id is None and self.user_id == outer.user_id:
                self.session_id = outer.session_id
        self._outer = outer
        current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        # Not by token: a web framework may leave the block in another context than it entered it in.
        current.set(self._outer)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


current: ContextVar[Session | None] = ContextVar("autocontext_session", default=None)


def autocontext_session(*, user_id: object = None, session_id: object = None) -> Session:
    """For `with` or `async with`. Only salted hashes of the ids reach a trace."""
    return Session(user_id, session_id)
