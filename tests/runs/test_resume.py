"""Options that are given only when a run is resumed take effect, or are refused."""

import pytest

from steelyard import Case, Model, UsageError, run
from steelyard.graders import answer

from support.cli import echo

CASES = [Case(f"c{n}", f"say {n}", [answer(n)]) for n in range(2)]


@pytest.fixture
def resume(server):
    server.script = echo
    targets = [Model("openai/a", server.url), Model("openai/b", server.url)]
    run(CASES, targets, repeats=3, seed=1, out="r")
    return lambda **options: run(CASES, targets, repeats=3, out="r", resume=True, **options)


def test_what_a_run_can_only_have_from_its_start_is_refused(resume):
    with pytest.raises(UsageError, match="another --seed; it had 1"):
        resume(seed=2)
    with pytest.raises(UsageError, match="cannot be resumed with --best"):
        resume(best=True)
    assert resume(seed=1).exit_code == 0


def test_another_pass_at_is_reported(resume):
    assert "pass@2" in resume(pass_at=2).render()
