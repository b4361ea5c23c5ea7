"""The reasons for which a trial fails before it is graded. They read the same for endpoints and agents."""

CUT_OFF = "the reply was cut off by the token limit, so it has no answer"


def malformed_call(detail: object) -> str:
    """The server could not read a call that the model wrote."""
    return f"the model wrote a malformed tool call: {detail}"


def outgrew_context(detail: object) -> str:
    """The first prompt fitted, and what the target added to it did not."""
    return f"the conversation outgrew the context: {detail}"
