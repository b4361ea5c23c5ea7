"""What a resumed run makes of new options, and of the lines that it has."""

import pytest

from steelyard import Case, Model, UsageError, run
from steelyard.graders import answer

from support.cli import echo
from support.server import Say, fail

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


def test_each_of_many_targets_has_the_trials_that_count(server):
    targets = {name: Model(f"openai/{name}", server.url) for name in "abc"}
    server.script = lambda request: fail(400) if request.prompt == "say 1" else echo(request)
    run(CASES, targets, out="r")
    server.script = echo
    result = run(CASES, targets, out="r", resume=True)
    with open("r/trials.jsonl", "a") as file:
        file.write('{"case":"c1","target":"a"')
    for name, arm in result.items():
        assert arm.trials == [trial for trial in result.trials() if trial.target == name]
        assert [trial.outcome for trial in arm.trials] == ["pass", "pass"]


def test_a_pair_whose_two_trials_are_run_again_still_shares_its_reply(server):
    targets = {"old": Model("openai/a", server.url), "new": Model("openai/a", server.url, max_turns=3)}
    server.script = lambda request: fail(400) if request.prompt == "say 1" else echo(request)
    run(CASES, targets, out="r", jobs=4)
    server.requests.clear()
    server.script = lambda request: Say(echo(request), delay=0.7)  # until a second job has started
    assert run(CASES, targets, out="r", jobs=4, resume=True).exit_code == 0
    assert len(server.requests) == 1
