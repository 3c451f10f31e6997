"""Says why a call did or did not use the provider's prompt cache."""

from autocontext.models import Request, Usage

SHORTEST_CACHED_TOKENS = 1024
LIFETIME_SECONDS = 300


def diagnose(request: Request, usage: Usage, previous: Request | None, seconds_between: float) -> str:
    if usage.cache_read:
        return f"hit: {usage.cache_read:,} of {usage.tokens_in:,} input tokens came from the cache"
    if usage.cache_write:
        return f"written: {usage.cache_write:,} tokens are cached for the next call"
    if not usage.tokens_in:
        return "unknown: the provider reported no usage"
    if usage.tokens_in < SHORTEST_CACHED_TOKENS:
        return f"miss: hosted APIs cache no prompt under {SHORTEST_CACHED_TOKENS:,} tokens"
    if previous is None:
        return "miss: this is the first call"
    if request.tools != previous.tools:
        return "miss: the tools have changed, and they come first"
    ours, theirs = request.messages[0].content, previous.messages[0].content
    if ours != theirs:
        same = next((at for at, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]), None)
        place = min(len(ours), len(theirs)) if same is None else same
        return f"miss: the first message differs from the last call's after {place:,} characters"
    if seconds_between > LIFETIME_SECONDS:
        return f"miss: the last call was over {LIFETIME_SECONDS // 60} minutes ago"
    return "miss: the shared start is too short for this model, or the provider reports no caching"
