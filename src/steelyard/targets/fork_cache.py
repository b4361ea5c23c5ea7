"""The prompt cache at a fork.

The requests before a fork were sent by another trial. If that was days ago, the provider has forgotten them. If it
was a moment ago, the provider also knows the start of the request that forks. Neither would be so in a fresh trial,
which would read from the cache what the other trial's request in the same place did.
"""

from collections.abc import Callable

from steelyard.core.recording import Signature
from steelyard.core.sharing import Sharing
from steelyard.core.usage import Request


def note_reply(sharing: Sharing, signature: Signature, request: Request, charge: Callable[[], None]) -> None:
    """Count a reply of the model. At a fork, give `request` a fresh trial's cache figures, and `charge` it again."""
    counterpart = sharing.fork(signature, request.cost_usd)
    if counterpart is None or request.prefix_break:
        return
    earlier = [reply.usage for reply in sharing.recording.replies if reply.marks == signature.marks]
    if earlier and _correct_cache_figures(request, counterpart.usage, earlier[-1]):
        if request.cost_source != "provider":  # a bill cannot be worked out again
            request.cost_usd = None
        charge()


def _correct_cache_figures(request: Request, counterpart: Request, previous: Request) -> bool:
    """Change a request's cache figures. False if there is no need, or they are not known."""
    if request.input_tokens is None or previous.input_tokens is None or counterpart.input_tokens is None:
        return False
    observed = request.cache_read_tokens or 0
    fair = counterpart.cache_read_tokens or 0
    if fair > previous.input_tokens + (previous.output_tokens or 0):  # another repeat had sent the same
        fair = max(observed, previous.input_tokens)
    fair = min(fair, request.input_tokens)
    if fair == observed:
        return False
    request.cache_read_tokens = fair
    if request.cache_write_tokens or counterpart.cache_write_tokens:
        request.cache_write_tokens = max(0, (request.cache_write_tokens or 0) + observed - fair)
    return True
