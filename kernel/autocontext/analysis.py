"""What a plugin tells `analyze` about one of its results."""

from collections.abc import Callable, Mapping, Sequence

import attrs


@attrs.frozen
class Subject:
    id: str
    headline: str
    settings: Mapping[str, str]
    """What could have been chosen otherwise."""
    measures: Mapping[str, Mapping[str, float]]
    """For each, its value by row. Two subjects with the same rows are compared in pairs. The first matters most."""
    findings: Sequence[str] = ()
    next_steps: Sequence[str] = ()
    explain: Callable[[str], Sequence[str]] | None = None
    """Given another's id, the measured causes of the difference from this one, if its plugin can find them."""
