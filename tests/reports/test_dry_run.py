"""What a dry run says of cost, and of the verdict that a plan can reach."""

import pytest

from steelyard import Case, Model, Price, run
from steelyard.graders import answer, rubric

from support.cli import echo
from support.server import Say

CASES = [Case(f"c{n}", f"say {n}", [answer(n)]) for n in range(10)]


def plan(*arguments, **options):
    return run(*arguments, dry_run=True, **options)


def priced(server, name, dollars=10, **settings):
    return Model(f"openai/{name}", server.url, price=Price(dollars, dollars), **settings)


def test_a_first_plan_assumes_sizes_and_its_worst_case_holds(server):
    server.script = lambda r: Say("no" if r.body["model"] == "z" and echo(r) == "1" else echo(r), input=2, output=100)
    targets = [priced(server, name, max_tokens=100) for name in "az"]
    found = plan(CASES, targets, check=True, repeats=3)
    assert (found.trials, found.most_trials, found.cost_is_measured, server.requests) == (60, 220, False, [])
    assert found.likely_cost_usd == pytest.approx(60 * 101 * 1e-5, rel=0.02)
    assert found.likely_cost_usd < run(CASES, targets, check=True, repeats=3).spent["cost_usd"] < found.worst_cost_usd
    assert "A pass will rule out a fall of about 19 points" in found.render()


def test_after_a_run_the_cost_is_measured_and_history_is_taken_off(server):
    server.script = lambda request: Say(echo(request), input=1000, output=0)
    run(CASES, priced(server, "a"), repeats=3)
    found = plan(CASES, [priced(server, "a"), priced(server, "a", 20, system="Be brief.")], check=True, repeats=3)
    assert (found.trials, found.reused, found.cost_is_measured) == (30, 30, True)
    assert found.likely_cost_usd == pytest.approx(30 * 0.02)
    assert "likely $0.600" in found.render()


def test_judges_count_and_an_unknown_price_is_no_zero(server):
    cases = [Case("c", "Greet me.", [rubric("It greets.", "It is short.")])]
    free = priced(server, "a", 0)
    assert plan(cases, free, judge=priced(server, "judge")).likely_cost_usd == pytest.approx(2 * 802e-5, rel=0.01)
    unknown = plan(cases, free, judge=Model("openai/judge", server.url))
    assert (unknown.likely_cost_usd, unknown.worst_cost_usd, "cost is unknown" in unknown.render()) == (
        None,
        None,
        True,
    )


def test_the_cap_is_the_worst_case(server):
    assert plan(CASES, priced(server, "a"), max_cost=0.1).worst_cost_usd == 0.1


def test_a_large_plan_can_prove_its_margin(server):
    found = plan(CASES, [priced(server, name) for name in "az"], check=True, repeats=100)
    assert "large enough to prove the 5-point margin" in found.render()


def test_a_plan_for_the_best_says_that_it_can_take_less(server):
    targets = [priced(server, name) for name in "abc"]
    assert "It will take less, if --best drops" in plan(CASES, targets, best=True).render()
    assert "--best" not in plan(CASES, targets).render()
