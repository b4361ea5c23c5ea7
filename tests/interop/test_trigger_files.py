"""Trigger files as people write them, and the rates that come of their trials."""

import json
import random
from pathlib import Path

import pytest

from steelyard import UsageError, run
from steelyard.core.details import Details, TriggerOutcome
from steelyard.core.provenance import Provenance
from steelyard.core.trial import Failure, Score
from steelyard.core.usage import Metrics
from steelyard.interop.assembly import assemble, make_trial
from steelyard.interop.suites import read_suite
from steelyard.verdicts import triggers

from support.agents import skill
from support.cli import write

ROWS = [{"query": "Brew me a pot", "should_trigger": True}, {"query": "Fix the tap", "should_trigger": False}]


@pytest.fixture(autouse=True)
def skills():
    skill("skills/tea")
    skill("skills/coffee", name="coffee")


def expected(path, about=None):
    cases = read_suite(Path(path), skill=about and Path(about)).cases
    return {case.id: (case.expect[0].config.skill, case.expect[0].config.fires) for case in cases}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", json.dumps(ROWS)),
        ("evals.json", json.dumps({"skill_name": "old-name", "evals": ROWS})),
        ("t.jsonl", "\n".join(map(json.dumps, ROWS))),
        ("t.csv", "Query;Should Trigger;why\nBrew me a pot;TRUE;plain\n\nFix the tap;no;\n"),
    ],
)
def test_a_trigger_file_is_about_the_skill_that_it_lies_in(name, text):
    file = write(f"skills/tea/evals/{name}", text)
    wanted = {"brew-me-a-pot": ("tea", True), "fix-the-tap": ("tea", False)}
    assert expected(file) == expected("skills/tea") == expected(file, "skills") == wanted


def test_a_file_that_lies_in_no_skill_is_about_the_one_that_it_names():
    file = write("t.json", json.dumps({"skill_name": "tea", "evals": ROWS}))
    suite = write("suite.toml", 'cases_from = "t.json"')
    wanted = {"brew-me-a-pot": ("tea", True), "fix-the-tap": ("tea", False)}
    assert expected(suite) == expected(file, "skills") == wanted
    write("t.json", json.dumps({"skill_name": "tee", "evals": ROWS}))
    with pytest.raises(UsageError, match='Did you mean "tea"'):
        expected(file, "skills")


def test_a_row_may_name_its_skill():
    rows = [
        {"query": "a", "skill": "coffee"},
        {"query": "b", "skill": "tea", "should_trigger": False},
        {"query": "c", "expected_skill": None},
        {"query": "c", "should_trigger": True},
    ]
    found = expected(write("t.json", json.dumps(rows)), "skills")
    assert found == {"a": ("coffee", True), "b": ("tea", False), "c": (None, False), "c-2": (None, True)}


@pytest.mark.parametrize(
    ("row", "about", "message"),
    [
        ({"query": "a", "should_trigger": True}, None, "--skill PATH"),
        ({"query": "a", "skill": "cofee"}, "skills", 'Did you mean "coffee"'),
        ({"query": "a", "should_trigger": "maybe"}, "skills", "true or false"),
        ({"query": "a", "should_trigger": None}, "skills", 'needs "should_trigger"'),
        ({"query": " ", "should_trigger": True}, "skills", 'under "query"'),
        ({"query": "a", "should_trigger": True, "context": "b"}, "skills", "would not be sent"),
    ],
)
def test_a_bad_row_is_refused(row, about, message):
    with pytest.raises(UsageError, match=message):
        expected(write("t.json", json.dumps([*ROWS, row])), about)


def test_a_target_that_has_no_skills_passes_no_query():
    done = run(write("skills/tea/evals/t.json", json.dumps(ROWS)), str.upper)
    assert (done.exit_code, done["upper"].summary.passed) == (3, 0)


def test_a_data_set_may_have_a_column_of_that_name():
    write("t.json", json.dumps(ROWS))
    suite = write("s.toml", 'cases_from = "t.json"\ncolumns = {prompt = "query", answer = "should_trigger"}')
    assert run(suite, {"t": lambda prompt: "true"})["t"].summary.passed == 1


def test_rows_with_checks_of_their_own_are_no_triggers():
    file = write("t.jsonl", json.dumps({"prompt": "Brew", "skill": "tea", "required": "pot"}))
    (case,) = read_suite(file, skill=Path("skills")).cases
    assert [check.name for check in case.expect] == ["contains"]


def arm(fired_by_case, should_fire=True):
    trials = []
    for case, repeats in fired_by_case.items():
        for fired in repeats:
            graded = Failure("server", "") if fired is None else Score("skill_fires", fired == should_fire)
            trials.append(make_trial(str(case), "t", graded, Metrics(), started="", output="", transcript=[]))
            if fired is not None:
                others = () if fired else ("coffee",)
                trials[-1].details = Details(trigger=TriggerOutcome(("tea",), should_fire, fired, others))
    keys = {"run_id": "r", "suite": "s", "started": "", "settings": {}, "measured_by": None, "notes": Provenance()}
    return assemble(Path("f"), trials, **keys)["t"]


def test_repeats_do_not_narrow_an_interval_and_an_outage_is_no_miss():
    once = triggers.summarize(arm({case: [case < 8] for case in range(10)}))
    often = triggers.summarize(arm({case: [case < 8] * 5 + [None] for case in range(10)}))
    assert (often.recall.rate, often.recall.low, often.recall.high) == (0.8, once.recall.low, once.recall.high)
    assert (often.instead, often.undecided, often.false_fires.rate) == ({"coffee": 10}, 10, None)


def test_the_intervals_cover_the_truth_when_queries_differ():
    generator = random.Random(1)
    covered = 0
    false_alarms = 0
    for _ in range(200):
        chances = [generator.betavariate(0.6, 0.2) for _ in range(10)]  # their mean is 0.75
        sides = [arm({n: [generator.random() < p for _ in range(3)] for n, p in enumerate(chances)}) for _ in "ab"]
        recall = triggers.summarize(sides[0]).recall
        change = triggers.compare(*sides).recall
        covered += recall.low <= 0.75 <= recall.high
        false_alarms += not change.low <= 0 <= change.high
    assert covered >= 186
    assert false_alarms <= 10


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Brew,\nFix,\n", 'line 2: a row needs "should_trigger"'),
        ("Brew,true\nFix, please,false\n", "line 3: more cells"),
    ],
)
def test_a_faulty_sheet_is_refused_as_a_trigger_file(rows, message):
    with pytest.raises(UsageError, match=message):
        expected(write("t.csv", f"query,should_trigger\n{rows}"), "skills")
