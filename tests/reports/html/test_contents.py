"""What the HTML report shows, as far as that needs no browser."""

import html
import json
import re
from pathlib import Path

import pytest

from steelyard import Case, open_run, run
from steelyard.graders import answer

from support.agents import toml
from support.cli import echo, steelyard, write
from support.server import Say


def texts_of(page, pattern):
    """The text of each element that a pattern finds."""
    found = re.findall(pattern, page, re.DOTALL)
    return [" ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split()) for markup in found]


def right(prompt):
    return prompt.split()[-1]


def wrong(prompt):
    return "no"


@pytest.mark.parametrize(
    ("targets", "title"),
    [
        ({"Dr. Who": right}, "Dr. Who passed 12 of 12 trials (100.0%)."),
        ({"1. old": right, "2. new": wrong}, "2. new passes fewer cases."),
        ({"a": wrong, "b": wrong, "v2. (5%), c": right}, "v2. (5%), c passes the most cases (100.0%)."),
    ],
)
def test_a_full_stop_in_a_name_does_not_end_the_title(targets, title):
    cases = [Case(f"c{n}", f"say {n}", [answer(n)]) for n in range(12)]
    assert texts_of(run(cases, targets).render("html"), "<h1.*?</h1>") == [title]


def write_suite(server, targets):
    rows = [{"id": f"c{n}", "prompt": f"say {n}", "answer": n, "category": f"part {n % 2}"} for n in range(8)]
    write("cases.jsonl", rows)
    defaults = {"model": "openai/mock", "base_url": server.url}
    return write("suite.toml", f"cases_from = 'cases.jsonl'\ndefaults = {toml(defaults)}\ntargets = {toml(targets)}")


def test_a_categorys_figures_leave_out_the_repeats_that_confirmed_a_broken_case(server):
    def script(request):
        if b"Hurry" in request.raw and echo(request) == "3":
            return Say("no", output=50)
        return Say(echo(request), output=10)

    server.script = script
    suite = write_suite(server, {"old": {"system": "Think."}, "new": {"system": "Hurry."}})
    done = steelyard("run", suite, "--check", "--full", "--out", "run", "--json", code=1)
    assert done.json["targets"]["new"]["trials"] > 8
    assert "gate_result" not in done.json["comparisons"][0]
    (figures,) = texts_of(open_run("run").render("html"), "<h3>In part 1</h3>.*?</dl>")
    assert "pass rate 100.0% → 75.0%" in figures
    assert "output tokens per trial 10 → 20" in figures


def test_a_free_model_has_its_own_place_on_a_log_axis(server):
    server.script = echo
    prices = {"free": 0, "cheap": 0.07, "costly": 15}
    targets = {name: {"system": name, "price": {"input": usd, "output": usd}} for name, usd in prices.items()}
    steelyard("run", write_suite(server, targets), "--out", "run", code=0)
    points = re.findall(r'<circle cx="([\d.]+)%"[^>]*>\s*<title>(\w+):', open_run("run").render("html"))
    places = {name: float(x) for x, name in points}
    assert places["free"] == 0
    assert 15 < places["cheap"] < 40
    assert 75 < places["costly"] <= 100


def test_a_chart_without_cost_says_why(server):
    server.script = lambda request: Say(echo(request), output=len(request.messages[0]["content"]))
    price = {"input": 1, "output": 1}
    targets = {"a": {"system": "a", "price": price}, "b": {"system": "bb", "price": price}, "c": {"system": "ccc"}}
    steelyard("run", write_suite(server, targets), "--out", "run", code=0)
    (heading,) = texts_of(open_run("run").render("html"), '(?<=id="frontier">).*?</header>')
    assert heading.startswith("Pass rate against output tokens per trial Not plotted: cost (unknown for c).")


def test_where_no_target_passes_the_chart_plots_mean_scores():
    def share(trial):
        return float(trial.output)

    targets = {"low": lambda prompt: "0.2", "middle": lambda prompt: "0.5", "high": lambda prompt: "0.8"}
    page = run([Case(f"c{n}", "Go", [share]) for n in range(4)], targets).render("html")
    assert "<h2>Mean score against" in page
    points = re.findall(r'<circle [^>]*cy="([\d.]+)%"[^>]*>\s*<title>(\w+):', page)
    from_top = {name: float(y) for y, name in points}
    assert from_top["high"] < from_top["middle"] < from_top["low"]


def test_the_categories_of_cases_that_never_ran_are_kept_and_masked(server):
    server.script = echo
    rows = [{"id": f"acme-{n}", "prompt": f"say {n}", "answer": n, "category": f"acme {n}"} for n in range(3)]
    steelyard("run", write("cases.jsonl", rows), *server.flags, "--out", "run", code=0)
    first_trial, *_ = Path("run/trials.jsonl").read_text().splitlines(keepends=True)
    write("run/trials.jsonl", first_trial)
    Path("run/end.json").unlink()
    assert '["acme-2","acme 2",' in open_run("run").render("html")

    steelyard("export", "run", "--pattern", "acme", "-o", "copy", code=0)
    assert "acme" not in Path("copy/run.json").read_text()
    copy = open_run("copy").report.results.manifest
    assert list(copy.categories) == copy.plan.cases

    older = json.loads(Path("run/run.json").read_text())
    del older["categories"]
    write("run/run.json", json.dumps(older))
    assert "Not counted here: 2 cases that never ran" in open_run("run").render("html")
