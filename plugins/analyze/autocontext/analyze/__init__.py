"""Says what changed between two results, and whether that exceeds noise."""

from autocontext import Op, hookimpl


@hookimpl
def operations() -> list[Op]:
    return [Op("analyze", "Interpret a result, or compare two.", f"{__name__}.ops:analyze", tool="analyze")]
