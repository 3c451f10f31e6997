"""How a gateway is set up."""

import attrs

from autocontext.errors import InputError
from autocontext.operations import param
from autocontext.promotion import LIVE, PRODUCTION


@attrs.frozen(kw_only=True)
class Options:
    host: str = param("Where to listen.", "127.0.0.1")
    port: int = param("0 is any that is free.", 4141, minimum=0, maximum=65535)
    token: str = param("Clients' API key. If not given, AUTOCONTEXT_GATEWAY_TOKEN or a new one.", "")
    allow_hosts: tuple[str, ...] = param(
        "A name that it may be reached by. Repeatable.", (), flags=("--allow-host",), metavar="NAME"
    )
    scenarios: tuple[str, ...] = param(
        "Serve only this scenario's context. Repeatable.", (), flags=("--scenario",), metavar="NAME"
    )
    env: str = param("The environment whose contexts it serves.", LIVE, metavar="TAG")
    canary_share: float = param("Of users, the part that a canary gets.", 0.1, minimum=0, maximum=0.9, metavar="SHARE")
    max_cost: float = param(
        "Ceiling in US dollars a day, on models whose price is known.", 100.0, minimum=0, metavar="USD"
    )
    no_record: bool = param("Store no traces. Feedback and canaries need them.", False)
    push_hosts: tuple[str, ...] = param(
        "A host that A2A may send notifications to. Repeatable.", (), flags=("--push-host",), metavar="NAME"
    )
    drain: float = param("Seconds that calls get to finish, on SIGTERM.", 30.0, minimum=1, metavar="S")

    def __attrs_post_init__(self) -> None:
        if self.env.lower() == PRODUCTION:
            raise InputError(
                f"Every `solve` changes {PRODUCTION}, so no gateway serves it. "
                f"Use: autoctx promotion apply ID --to active --env {LIVE}"
            )
