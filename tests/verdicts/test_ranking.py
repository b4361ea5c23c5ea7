"""Three targets or more are ranked, and --best drops those that are behind."""

import json
import random
from collections import Counter

import pytest

from steelyard import Case, Model, Price, UsageError, compare_runs, open_run, regrade, run
from steelyard.graders import answer, contains

from support.cli import echo, numbered_cases, steelyard, write
from support.server import Say, fail

SKILL = {"weak": 0.3, "good": 0.78, "best": 0.8, "poor": 0.5}
PRICE = {"weak": 1, "good": 2, "best": 9, "poor": 3}


def cases_of(count):
    return [Case(f"c{n}", f"say {n}", [answer(n)]) for n in range(count)]


def field(server, cases, skill=SKILL, script=None, **options):
    """Each model gets the easiest share of the cases right."""

    def respond(request):
        number = echo(request)
        return number if random.Random(number).random() < skill[request.body["model"]] else "no"

    server.script = (lambda request: script(request) or respond(request)) if script else respond
    targets = {name: Model(f"openai/{name}", server.url, price=Price(PRICE[name], 0)) for name in skill}
    return run(cases_of(cases), targets, seed=1, **options)


def test_one_table_names_the_best_those_like_it_and_the_best_value(server):
    result = field(server, 100)
    ranking = json.loads(result.render("json"))["ranking"]
    assert [(entry["target"], entry["standing"], entry["best_value"]) for entry in ranking] == [
        ("best", "best", False),
        ("good", "not shown to be behind", True),
        ("poor", "behind", False),
        ("weak", "behind", False),
    ]
    lines = result.render().splitlines()
    assert lines[1] == "  good cannot be told from it."
    assert lines[2].endswith("points behind.")
    assert (len(lines) <= 16, result.exit_code) == (True, 0)
    assert all("best passes the most cases" in result.render(kind) for kind in ("md", "html"))
    assert "| 1. best |" in result.render("md")


def test_every_target_gets_its_turn_at_going_first(server):
    field(server, 16)
    assert Counter(request.body["model"] for request in server.requests[::4]) == dict.fromkeys(SKILL, 4)


def test_best_drops_those_behind_and_a_resume_adds_nothing(server):
    skill = SKILL | {"good": 0.65}
    result = field(server, 500, skill, best=True, out="r")
    asked = len(server.requests)
    assert ([entry.standing for entry in result.ranking], result.exit_code) == (["best", *["behind"] * 3], 0)
    assert (result.ranking[0].target, asked < 2000 / 4) == ("best", True)
    assert open_run("r").ranking == result.ranking
    steelyard("export", "r", "-o", "copy", "--pattern", "weak", code=0)
    assert [entry.dropped for entry in open_run("copy").ranking] == [False, True, True, True]
    assert (field(server, 500, skill, best=True, out="r", resume=True).exit_code, len(server.requests)) == (0, asked)


def noisy(rates, seed):
    """Functions that pass each case by a chance of their own."""

    def target(name, rate):
        return lambda prompt: prompt if random.Random(f"{seed} {name} {prompt}").random() < rate else "no"

    return {name: target(name, rate) for name, rate in rates.items()}


def race(rates, cases, seed, **options):
    suite = [Case(f"c{n}", str(n), [answer(n)]) for n in range(cases)]
    return run(suite, noisy(rates, seed), seed=seed, best=True, isolate=False, artifact=False, **options)


def test_a_dropped_target_is_behind_whatever_was_still_under_way():
    for seed in range(12):
        result = race({"a": 0.56, "b": 0.39, "c": 0.35, "d": 0.22}, 300, seed, jobs=8)
        most = max(entry.trials for entry in result.ranking)
        cut_short = [entry for entry in result.ranking if entry.trials < most - 8]
        assert {(entry.dropped, entry.standing, entry.best_value) for entry in cut_short} == {(True, "behind", False)}
        assert "that fell behind, and ran" in result.render()


def test_equal_targets_are_seldom_dropped():
    rankings = [race({str(n): 0.7 for n in range(10)}, 60, seed).ranking for seed in range(10)]
    assert sum(entry.standing == "behind" for ranking in rankings for entry in ranking) <= 5


def test_a_resume_keeps_looking_for_the_best_unless_it_is_full(server):
    skill = {"best": 0.8, "good": 0.8, "weak": 0.1}
    stopped = field(server, 100, skill, best=True, out="r", max_cost=0.01, jobs=1)
    assert stopped.render().startswith("  The run is unfinished")
    assert [entry.dropped for entry in field(server, 100, skill, out="r", resume=True).ranking] == [False, False, True]
    whole = field(server, 100, skill, out="r", resume=True, full=True)
    assert [(entry.trials, entry.dropped) for entry in whole.ranking] == [(100, False)] * 3
    assert field(server, 100, skill, out="r", resume=True).ranking == whole.ranking


def test_a_resume_pays_for_no_dropped_target(server):
    def outage(request):
        return request.body["model"] != "good" and int(echo(request)) % 20 == 0 and fail(400)

    skill = {"best": 0.8, "good": 0.8, "weak": 0.1}
    first = field(server, 200, skill, outage, best=True, retries=0, out="r")
    asked = len(server.requests)
    again = field(server, 200, skill, out="r", resume=True)
    assert [request.body["model"] for request in server.requests[asked:]] == ["best"] * 10
    assert (first.exit_code, again.exit_code) == (3, 0)


def test_a_regrade_is_as_finished_as_its_run_and_counts_what_a_resume_pays(server):
    field(server, 200, {"best": 0.8, "poor": 0.3, "weak": 0.1}, best=True, out="settled")
    settled = regrade("settled", cases_of(200))
    assert (settled.exit_code, [entry.dropped for entry in settled.ranking]) == (0, [False, True, True])
    field(server, 200, best=True, max_cost=0.005, out="stopped")
    stopped = regrade("stopped", cases_of(200), out="graded")
    assert (stopped.exit_code, stopped.render().startswith("  The run is unfinished")) == (3, True)
    asked = len(server.requests)
    assert field(server, 200, out="graded", resume=True).spent["requests"] == len(server.requests) - asked > 0


def test_a_comparison_agrees_that_a_dropped_target_is_behind(server):
    result = field(server, 500, {"poor": 0.5, "weak": 0.3, "best": 0.7}, best=True, jobs=1, out="r")
    assert [entry.dropped for entry in result.ranking] == [False, True, True]
    assert "best passes more cases" in compare_runs("r:poor", "r:best").render()


def test_a_candidate_that_passes_its_gate_early_does_not_lose_its_place():
    suite = [Case(f"c{n}", str(n), [answer(n)]) for n in range(400)]
    for seed in range(8):
        targets = noisy({"old": 0.35, "like": 0.39, "new": 0.6}, seed)
        result = run(suite, targets, seed=seed, check=True, fresh=True, isolate=False, artifact=False)
        assert result.ranking[0].target == "new"
        assert [entry.target for entry in result.ranking if entry.standing == "best"] in ([], ["new"])
        assert [entry.pass_rate for entry in result.ranking] == sorted(
            (entry.pass_rate for entry in result.ranking), reverse=True
        )


def test_a_few_lucky_trials_name_no_best(server):
    def outage(request):
        return request.body["model"] == "weak" and (fail(400) if int(echo(request)) % 2 else echo(request))

    result = field(server, 10, {"good": 0.7, "poor": 0.5, "weak": 0.3}, outage, retries=0)
    assert "best" not in {entry.standing for entry in result.ranking}
    assert "No best can be named" in result.render()


def test_errors_do_not_cost_a_better_target_its_place(server):
    def outage(request):
        return request.body["model"] == "best" and int(echo(request)) % 3 == 0 and fail(400)

    result = field(server, 150, {"poor": 0.5, "weak": 0.3, "best": 0.8}, outage, retries=0)
    assert [entry.standing for entry in result.ranking] == ["best", "behind", "behind"]
    assert result.ranking[0].target == "best"
    assert "Errors are left out, and could change the order: best (50 of 150 trials)." in result.render()


def test_a_small_saving_on_a_worse_target_is_no_value(server):
    server.script = lambda request: echo(request) if request.body["model"] == "a" or int(echo(request)) < 3 else "no"
    prices = {"a": 1, "b": 0.99, "c": 1}
    targets = {name: Model(f"openai/{name}", server.url, price=Price(price, 0)) for name, price in prices.items()}
    result = run([Case(f"c{n}", f"say {n}", [answer(n)]) for n in range(5)], targets)
    assert [entry.best_value for entry in result.ranking] == [True, False, False]
    assert "costs" not in result.render()


def test_a_ranking_warns_where_one_model_answers_for_several(server):
    result = field(server, 4, script=lambda request: Say(echo(request), model="one"))
    assert all("one answered for each of openai/best" in result.render(kind) for kind in ("text", "md", "html"))


def test_markdown_gives_a_row_to_each_of_many_targets(server):
    assert len(field(server, 30).render("md").splitlines()) <= 24
    gated = field(server, 30, {"best": 0.8, "good": 0.8, "weak": 0.1}, check=True).render("md")
    assert ("### weak against best" in gated, "### good against" in gated) == (True, False)


def refusing(model):
    return lambda request: request.body["model"] == model and fail(401, "bad key")


@pytest.mark.parametrize("dead", ["weak", "good"])
def test_a_ranking_is_resumed_without_a_target_that_keeps_failing(server, dead):
    stopped = field(server, 40, script=refusing(dead), out="r")
    assert f"take {dead} out of the suite" in " ".join(stopped.render().split())
    others = {name: rate for name, rate in SKILL.items() if name != dead}
    asked = len(server.requests)
    result = field(server, 40, others, out="r", resume=True)
    assert {request.body["model"] for request in server.requests[asked:]} == others.keys()
    assert [len(result[name].trials) for name in others] == [40] * 3
    assert [(entry.target, entry.standing) for entry in result.ranking][-1] == (dead, "no score")
    assert (result.ranking[0].target, result.exit_code) == ("best", 3)
    assert field(server, 40, out="r", resume=True).exit_code == 0


@pytest.mark.parametrize(("options", "left_out"), [({}, "poor"), ({"best": True}, "weak"), ({"check": True}, "weak")])
def test_a_resume_needs_every_target_that_works_or_that_a_look_waits_for(server, options, left_out):
    field(server, 40, script=refusing("weak"), out="r", **options)
    others = {name: rate for name, rate in SKILL.items() if name != left_out}
    with pytest.raises(UsageError, match="the targets"):
        field(server, 40, others, out="r", resume=True, **options)


def test_an_outage_drops_no_target(server):
    def outage(request):
        return request.body["model"] == "best" and int(echo(request)) % 4 == 0 and fail(400)

    result = field(server, 100, {"good": 0.8, "best": 0.8}, outage, best=True, retries=0)
    assert (len(result["best"].by_pair), result.exit_code) == (100, 3)


@pytest.mark.parametrize("options", [{"check": True}, {"full": True}, {"gate": {"pass_rate": {"min_pct": 5}}}])
def test_best_goes_with_no_gate(server, options):
    with pytest.raises(UsageError, match="--best"):
        field(server, 4, best=True, **options)


def test_a_matrix_gives_each_factors_effect(server):
    def respond(request):
        is_right = request.body["model"] == "big" or int(echo(request)) % 2
        return Say(echo(request) if is_right else "no", output=20 if request.body["temperature"] else 10)

    server.script = lambda request: respond(request) if request.prompt.startswith("say") else "ok"
    matrix = 'model = ["openai/small", "openai/big"]\ntemperature = [0, 1]'
    write("suite.toml", f'cases_from = "{numbered_cases(40)}"\ndefaults.base_url = "{server.url}"\n[matrix]\n{matrix}')
    model, temperature = steelyard("run", "suite.toml", "--json", code=0).json["effects"]
    assert (model["factor"], model["delta"], model["low"] > 0, model["output_tokens_pct"]) == ("model", 0.5, True, 0)
    assert (temperature["delta"], temperature["output_tokens_pct"]) == (0, 100)
    assert "The effect of each factor" in steelyard("show", "latest").stdout


def sure_of(share):
    return lambda prompt: prompt if int(prompt) < share else "no"


def test_where_no_target_passes_the_mean_score_ranks_them():
    cases = [Case(f"c{n}", str(n), [answer(n), contains("never")]) for n in range(40)]
    result = run(cases, {"none": sure_of(0), "all": sure_of(40), "few": sure_of(4)})
    assert [(entry.target, entry.standing) for entry in result.ranking] == [
        ("all", "best"),
        ("few", "behind"),
        ("none", "behind"),
    ]
    assert "all has the highest mean score (50.0%)" in result.render()


def test_no_best_is_named_where_nothing_scores():
    result = run([Case("c", "5", [answer(5)])], {name: sure_of(0) for name in "abc"})
    assert "best" not in {entry.standing for entry in result.ranking}
    assert "No target scores anything" in result.render()


def test_a_tie_is_called_one_and_an_unknown_cost_is_not_the_lowest(server):
    server.script = echo
    prices = {"unpriced": None, "dear": Price(9, 0), "cheap": Price(1, 0)}
    targets = {name: Model(f"openai/{name}", server.url, price=price) for name, price in prices.items()}
    result = run([Case("c", "say 5", [answer(5)])], targets)
    assert [entry.target for entry in result.ranking] == ["cheap", "dear", "unpriced"]
    assert "cheap shares the highest pass rate (100.0%)" in result.render()


def test_the_ranking_is_split_by_category():
    cases = [Case(f"c{n}", str(n), [answer(n)], category="easy" if n < 10 else "hard") for n in range(20)]
    text = run(cases, {"a": sure_of(5), "b": sure_of(20), "c": sure_of(10)}).render()
    rows = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line}
    assert rows["easy"] == ["100.0%", "100.0%", "50.0%"]
    assert rows["hard"] == ["100.0%", "0.0%", "0.0%"]
