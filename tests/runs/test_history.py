"""A gate finds its baseline's earlier trials by itself."""

import json
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from steelyard import Case, Model, UsageError, compare, open_run, run
from steelyard.graders import answer, rubric
from steelyard.runs import history_search

from support.cli import echo, numbered_cases, steelyard
from support.server import Say, Server

CASES = [Case(f"c{n}", f"say {n}", [answer(n)]) for n in range(10)]


class Project:
    """A baseline, and a candidate with a system prompt of its own."""

    def __init__(self, server):
        self.server = server
        self.old = Model("openai/m", server.url)
        server.script = echo

    def record(self, cases=CASES, **options):
        return run(cases, self.old, **{"repeats": 3} | options)

    def gate(self, cases=CASES, new=None, **options):
        self.server.requests.clear()
        targets = {"old": self.old, "new": new or Model("openai/m", self.server.url, system="Be brief.")}
        return run(cases, targets, **{"repeats": 3, "check": True} | options)

    @property
    def asked(self):
        """The last gate's requests, of the baseline and of the candidate."""
        counts = Counter(is_new(request) for request in self.server.requests)
        return counts[False], counts[True]


def is_new(request):
    return request.messages[0]["role"] == "system"


@pytest.fixture
def project(server):
    return Project(server)


def age(result, days):
    """Make a run look older."""
    file = result.path / "run.json"
    started = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"started": started}))
    return started[:10]


def test_only_the_candidate_runs_and_the_verdict_names_the_date(project):
    earlier = project.record()
    date = age(earlier, 3)
    result = project.gate()
    assert (result.gate, project.asked, result.spent["requests"]) == ("pass", (0, 30), 30)
    assert f"The baseline was recorded on {date}." in result.render().splitlines()[0]
    shutil.rmtree(earlier.path)
    assert open_run(result.path).comparisons == result.comparisons
    assert (project.gate().comparisons[0].history.oldest[:10], project.asked) == (date, (0, 30))


def test_a_change_that_reaches_no_request_makes_none(project):
    project.record()
    result = project.gate(new=Model("openai/m", project.server.url, max_turns=3))
    assert (result.gate, project.server.requests) == ("pass", [])
    assert "The change reached no request" in result.render()


def test_replies_that_were_passed_on_keep_their_age_and_count_once(project):
    date = age(project.record(), 5)
    merged = Model("openai/m", project.server.url, max_turns=3)
    project.gate(new=merged)
    project.gate(new=merged)
    project.old = merged
    history = project.gate(repeats=6).comparisons[0].history
    assert (history.newest[:10], history.trials) == (date, 30)
    project.old = Model("openai/m", project.server.url, max_turns=3)
    assert project.gate(history_days=4).comparisons[0].history.oldest[:10] != date


@pytest.mark.parametrize(
    "options",
    [
        {"fresh": True},
        {"clear_cache": True},
        {"history_days": 1},
        {"timeout": 9},
        {"gate": {"latency_ms": {"max_rise_pct": 900}}},
    ],
)
def test_what_makes_a_gate_run_its_baseline(project, options):
    age(project.record(), 2)
    assert (project.gate(**options).comparisons[0].history, project.asked[0] >= 10) == (None, True)


def test_history_expires_after_a_week(project):
    age(project.record(), 7.1)
    assert (project.gate().gate, project.asked) == ("pass", (30, 30))


def test_runs_without_a_gate_or_a_baseline_measure_afresh(project):
    project.record()
    assert (project.gate(check=False).gate, project.asked) == (None, (30, 30))
    project.server.requests.clear()
    project.record(gate={"pass_rate": {"min_pct": 100}})
    assert project.asked == (30, 0)


def test_clear_cache_forgets_history_and_deletes_no_run(project):
    earlier = project.record()
    steelyard("bench", "--clear-cache", code=0)
    assert (project.gate().gate, project.asked) == ("pass", (30, 30))
    assert open_run(earlier.path)["openai/m"].summary.passed == 30
    assert (project.gate().gate, project.asked) == ("pass", (0, 30))


def test_only_a_case_that_changed_runs_on_the_baseline(project):
    project.record()
    project.gate([*CASES[:9], Case("c9", "now say 9", [answer(9)])])
    assert {request.prompt for request in project.server.requests if not is_new(request)} == {"now say 9"}


def test_trials_of_another_release_are_not_history(project):
    file = project.record().path / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"versions": {"steelyard": "0.1.0"}}))
    assert (project.gate().gate, project.asked) == ("pass", (30, 30))


def test_a_service_that_got_worse_does_not_fail_the_candidate_and_its_history_is_dropped(project):
    project.record()
    project.server.script = lambda request: "no" if int(echo(request)) < 4 else echo(request)
    result = project.gate()
    assert (result.gate, result.comparisons[0].broke) == ("pass", [])
    assert "set aside, as the baseline itself does worse now" in result.render()
    assert (project.gate().gate, project.asked) == ("pass", (0, 30))


def test_fresh_pairs_fail_a_harmful_candidate(project):
    project.record()
    project.server.script = lambda r: "no" if is_new(r) and echo(r) == "4" else echo(r)
    result = project.gate()
    assert (result.gate, result.comparisons[0].broke, project.asked) == ("fail", ["c4"], (6, 36))
    project.server.script = lambda r: Say(echo(r), input=30 if is_new(r) else 20)
    (comparison,) = project.gate().comparisons
    assert (comparison.gate, bool(comparison.history.set_aside), project.asked[0] >= 10) == ("fail", True, True)


def test_a_warm_cache_does_not_hide_a_rise_in_input(project):
    project.record()
    project.server.script = lambda r: Say(echo(r), input=40 if is_new(r) else 20, cache_read=20)
    assert project.gate().gate == "fail"


@pytest.mark.parametrize("new", ["m", "other"])
def test_history_is_tied_to_the_model_that_answered(project, new):
    project.record()
    project.server.script = lambda r: Say(echo(r), model=f"{r.body['model']}-2")
    candidate = Model(f"openai/{new}", project.server.url, system="Be brief.")
    result = project.gate(new=candidate)
    assert (result.gate, project.asked[0] >= 30) == ("pass", True)
    assert "it was recorded on m, and m-2 answers now" in result.render()
    assert (project.gate(new=candidate).gate, project.asked[0]) == ("pass", int(new == "other"))


def test_a_run_that_stopped_early_is_history_enough_for_the_next(project):
    cases = [Case(f"c{n}", f"say {n}", [answer(n)]) for n in range(400)]
    options = {"repeats": 1, "gate": {"pass_rate": {"max_drop_points": 5}}, "jobs": 1}
    assert project.gate(cases, **options).comparisons[0].stopped_early
    assert (project.gate(cases, **options).gate, project.asked[0]) == ("pass", 0)


def test_damaged_runs_are_passed_over(project):
    project.record()
    for name, text in ("run.json", "{"), ("trials.jsonl", "\0" * 99), ("end.json", "["):
        damaged = project.record().path
        (damaged / name).write_text(text)
    Path(".steelyard/runs/stray").write_text("")
    assert (project.gate().gate, project.asked) == ("pass", (0, 30))


def test_a_run_on_history_resumes_but_not_afresh(project):
    project.record()
    project.gate(out="r")
    lines = Path("r/trials.jsonl").read_text().splitlines(keepends=True)
    Path("r/trials.jsonl").write_text("".join(lines[:40]))
    with pytest.raises(UsageError, match="--fresh"):
        project.gate(out="r", resume=True, fresh=True)
    assert (project.gate(out="r", resume=True).gate, project.asked) == ("pass", (0, 20))


@pytest.mark.parametrize("copied", [0, 7, 30])
def test_a_run_that_was_killed_as_it_copied_history_resumes_to_the_same_trials(project, copied):
    def origins(result):
        return {pair: trial.details.history for pair, trial in result["old"].by_pair.items()}

    project.record(repeats=5)
    whole = project.gate()
    lines = (whole.path / "trials.jsonl").read_text().splitlines(keepends=True)
    (whole.path / "trials.jsonl").write_text("".join(lines[:copied]))
    (whole.path / "end.json").unlink()
    resumed = project.gate(resume=True)
    assert (resumed.gate, project.asked) == ("pass", (0, 30))
    assert origins(resumed) == origins(whole)
    assert resumed["old"].replaced == []


def test_a_very_large_suite_reads_older_runs_only_for_what_it_lacks_and_to_compare(project, monkeypatch):
    monkeypatch.setattr(history_search, "_CASES_COMPARED", 2)
    date = age(project.record(repeats=1), 3)
    project.record(CASES[:6], repeats=1)
    result = project.gate(repeats=1)
    from_older = {case for (case, _), trial in result["old"].by_pair.items() if date in trial.details.history.recorded}
    assert {"c6", "c7", "c8", "c9"} <= from_older
    assert len(from_older) <= 6
    assert project.asked == (0, 10)


def test_the_command_line_finds_history_too(server):
    server.script = echo
    arguments = ["run", numbered_cases(10), *server.flags, "--repeats", 3, "--json"]
    steelyard(*arguments, code=0)
    found = steelyard(*arguments, "-m", "openai/mock", "--check", code=0).json
    assert (found["spent"]["requests"], found["comparisons"][0]["history"]["trials"]) == (0, 30)


def test_a_floor_gets_no_second_chance(project):
    project.record()
    project.server.script = lambda request: "no" if request.number == 0 else echo(request)
    result = project.gate(gate={"pass_rate": {"min_pct": 100}, "input_tokens": {"max_rise_pct": 5}}, check=False)
    assert (result.gate, project.asked[0], result.comparisons[0].history.set_aside) == ("fail", 0, None)


def test_a_gate_of_floors_alone_uses_no_history(project):
    project.record()
    project.server.script = lambda request: "no"
    same = Model("openai/m", project.server.url, max_turns=3)
    assert project.gate(new=same, gate={"pass_rate": {"min_pct": 100}}).gate == "fail"


def test_history_is_tied_to_the_judge_that_answered(project):
    def respond(request, judge):
        is_judge = request.body["model"] == "judge"
        return Say('{"reason": "", "pass": true}', model=judge) if is_judge else f"Hello {request.number}"

    cases = [Case(f"c{n}", f"Greet {n}", [rubric("It greets.")]) for n in range(4)]
    judge = Model("openai/judge", project.server.url)
    project.server.script = lambda request: respond(request, "strict")
    project.record(cases, judge=judge)
    project.server.script = lambda request: respond(request, "lenient")
    assert "recorded on strict, and lenient answers now" in project.gate(cases, judge=judge).render()


def test_a_baseline_at_another_address_is_asked_once_which_model_it_is(project):
    other = Server(lambda request: Say(echo(request), model="m-q4"))
    try:
        project.record()
        assert (project.gate(new=Model("openai/m", other.url)).gate, project.asked) == ("pass", (1, 0))
        project.server.script = lambda request: Say(echo(request), model="m-2")
        assert "m-2 answers now" in project.gate(new=Model("openai/m", other.url)).render()
    finally:
        other.close()


def test_a_service_that_now_uses_more_tokens_costs_one_fresh_round(project):
    project.record()
    project.server.script = lambda request: Say(echo(request), input=300 + request.number % 7)
    assert project.gate().gate == "pass"
    assert (project.gate().gate, project.asked) == ("pass", (0, 30))


def test_another_gate_does_not_fail_on_history_that_was_set_aside(project):
    first = project.record()
    on_history = project.gate()
    assert "same trials" in compare(first["openai/m"], on_history["old"], check=True).blocked
    project.server.script = lambda request: "no" if int(echo(request)) < 5 else echo(request)
    drifted = project.gate()
    assert compare(drifted["old"], drifted["new"], {"pass_rate": {"max_drop_points": 30}}).gate == "pass"
    assert "set aside" in compare(drifted["old"], on_history["new"], check=True).blocked
