"""The smoke test's check of the model and its usage."""

import re

from steelyard import Evidence

SNAPSHOT = r"[-@]\d{4}-\d\d-\d\d|[-@]\d{3,8}|:latest"
"""What a provider may add to a model's name, as in gpt-5.5-2026-04-23."""


def reached_the_model(evidence: Evidence) -> tuple[bool, str]:
    """Whether the selected model answered every request, and counted tokens for each."""
    selected = evidence.attempt.selected_model
    if not selected:
        raise ValueError("this check needs an agent whose model is given as provider/name")
    if not evidence.attempt.requests:
        return False, f"{selected} was never asked"
    for request in evidence.attempt.requests:
        if not re.fullmatch(rf"{re.escape(selected)}({SNAPSHOT})?", request.model or ""):
            return False, f"{selected} was selected, but {request.model or 'an unnamed model'} answered"
        if not (request.input_tokens and request.output_tokens):
            return False, f"{selected} reported no usage"
    return True, f"{selected} answered, and reported its usage"
