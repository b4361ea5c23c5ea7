import gzip
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from steelyard import Case, Model, compare, open_run, run
from steelyard.graders import answer

from support.cli import echo, numbered_cases, steelyard, trials, write
from support.server import Say, fail

FIVE_POINTS = "pass_rate.max_drop_points = 5"


def versus(server, *flags, cases=20, gate="", code=None, extra=""):
    """Run `alpha` against `zeta` on numbered cases."""
    numbered_cases(cases)
    write(
        "suite.toml",
        f'cases_from = ["cases.jsonl"]\n[defaults]\nbase_url = "{server.url}"\n{extra}\n'
        f'[targets.alpha]\nmodel = "openai/a"\n[targets.zeta]\nmodel = "openai/z"\n'
        + (f"[gate]\n{gate}" if gate else ""),
    )
    seed = () if "--seed" in flags else ("--seed", 1)
    done = steelyard("run", "suite.toml", "--json", "--retries", 0, *seed, *flags, code=code)
    return done.json["comparisons"][0] if done.stdout.startswith("{") and "comparisons" in done.json else done


def script(baseline=None, candidate=None):
    """Each side is a function from the case's number to an answer; by default it is right."""

    def respond(request):
        side = candidate if request.body["model"] == "z" else baseline
        return (side and side(int(echo(request)))) or echo(request)

    return respond


def verdicts(comparison):
    return {line["metric"]: line["verdict"] for line in comparison["lines"]}


def test_the_first_target_is_the_baseline_and_moves_are_listed(server):
    server.script = script(lambda n: n >= 4 and "no", lambda n: (n >= 8 or n == 0) and "no")
    found = versus(server, cases=10, code=0)
    rate = found["metrics"]["pass_rate"]
    assert (found["baseline"], found["pairs"], found["gate"]) == ("alpha", 10, None)
    assert (rate["baseline"], rate["candidate"], rate["delta"]) == pytest.approx((0.4, 0.7, 0.3))
    assert rate["low"] < 0 < 0.3 < rate["high"]
    assert [c["case"] for c in found["better"]] == ["c4", "c5", "c6", "c7"]
    assert [c["case"] for c in found["worse"]] == ["c0"]
    assert "Got worse: c0" in steelyard("show", "latest").stdout


def test_cases_are_shuffled_by_the_seed_and_arms_alternate(server):
    server.script = echo
    orders = []
    for seed in (1, 1, 2):
        server.requests.clear()
        versus(server, "--seed", seed, cases=12)
        orders.append([request.prompt for request in server.requests])
        assert "".join(request.body["model"] for request in server.requests) == "azza" * 6
    assert orders[0] == orders[1] != orders[2]
    assert orders[0][::2] == orders[0][1::2] != [f"say {n}" for n in range(12)]


def test_models_that_must_be_loaded_run_in_abba_blocks(server):
    server.script = echo
    steelyard("run", numbered_cases(8), "-m", "ollama/a", "-m", "ollama/z", "--base-url", server.root, code=0)
    assert "".join(request.body["model"] for request in server.requests) == "aaaazzzzzzzzaaaa"


def test_one_case_with_six_repeats(server):
    server.script = script(candidate=lambda n: "no")
    assert (
        versus(server, "--repeats", 6, "--out", "r", gate=FIVE_POINTS, cases=1, code=1)["metrics"]["pass_rate"]["high"]
        < 0
    )
    server.script = echo
    found = versus(server, "--repeats", 6, gate=FIVE_POINTS, cases=1, code=3)
    assert found["saturated"]
    assert found["metrics"]["pass_rate"]["low"] < -0.3
    assert found["lines"][0]["more_pairs"] == 81 - 6


def test_repeats_give_flaky_cases_pass_at_k_and_a_wider_interval(server):
    seen = []
    server.script = script(candidate=lambda n: n < 3 and (seen.append(n) or n or seen.count(0) == 1) and "no")
    found = versus(server, "--repeats", 4, cases=12)
    rate, at = found["metrics"]["pass_rate"], found["pass_at_k"][-1]
    assert [case["case"] for case in found["flaky"]] == ["c0"]
    assert (at["k"], at["candidate_any"], at["candidate_all"]) == pytest.approx((4, 10 / 12, 9 / 12))
    assert rate["clustered_low"] < rate["low"] < rate["high"] < 0 < rate["clustered_high"]


def test_a_settled_gate_stops_the_run_unless_full(server):
    server.script = script(candidate=lambda n: n % 2 and "no")
    early = versus(server, "--check", "--out", "early", cases=400, code=1)
    assert early["stopped_early"]
    assert len(server.requests) == 2 * early["pairs"] < 100
    assert early["metrics"]["pass_rate"]["low"] < -0.5 < early["metrics"]["pass_rate"]["high"] < 0
    assert f"stopping early after {early['pairs']} of 400 pairs" in steelyard("show", "early").stdout
    assert steelyard("compare", "early:alpha", "early:zeta", "--json", code=1).json["comparisons"] == [early]
    assert versus(server, "--check", "--out", "early", "--resume", cases=400, code=1) == early
    assert len(server.requests) == 2 * early["pairs"]
    full = versus(server, "--check", "--full", "-j", 16, cases=400, code=1)
    assert (full["pairs"], full["stopped_early"]) == (400, False)


def stopped_run(**options):
    cases = [Case(str(n), str(n), [answer(n)]) for n in range(100)]
    targets = {"a": lambda prompt: prompt, "z": lambda prompt: prompt if int(prompt) % 2 else "no"}
    return run(cases, targets, check=True, seed=1, out="r", **options)


def test_a_stopped_run_reads_the_same_when_opened_twice_and_whole_when_finished():
    early = compare(*stopped_run().values())
    assert (early.gate, early.stopped_early) == ("fail", True)
    assert compare(open_run("r")["a"], open_run("r")["z"]) == early
    whole = compare(*stopped_run(resume=True, full=True).values())
    assert (whole.gate, whole.pairs, whole.stopped_early) == ("fail", 100, False)


def test_another_gate_on_a_stopped_run_allows_for_the_cases_that_never_ran(server):
    server.script = script(lambda n: Say(str(n), output=100), lambda n: Say("no", output=120))
    versus(server, "--check", "--out", "r", cases=100, code=1)
    found = compare(*open_run("r").values(), {"output_tokens": {"max_rise_pct": 5}})
    assert (found.gate, found.lines[0].note) == ("inconclusive", "still open when the run stopped")


def test_zeros_do_not_pass_a_line_before_every_pair_is_in(server):
    server.script = echo
    assert not versus(server, cases=30, gate="tool_calls.max_rise_pct = 0", code=0)["stopped_early"]
    server.script = script(candidate=lambda n: n == 0 and fail(500))
    versus(server, cases=5, gate="tool_calls.max_rise_pct = 0", code=3)


def test_open_lines_say_why(server):
    server.script = echo
    gate = "pass_rate.max_drop_points = 0\nskill_used = {max_drop_points = 5, optional = true}"
    rate, skill = versus(server, cases=3, gate=gate, code=3)["lines"]
    assert (rate["more_pairs"], "would not settle it" in rate["note"], skill["verdict"]) == (None, True, None)


def test_quick_failures_do_not_decide_the_gate(server):
    """The candidate loses the quick cases and wins as many slow ones."""
    server.script = script(lambda n: n % 2 and Say("no", delay=0.4), lambda n: n % 2 == 0 and "no")
    found = versus(server, "-j", 64, gate=FIVE_POINTS, cases=120, code=3)
    assert (found["pairs"], found["metrics"]["pass_rate"]["delta"]) == (120, 0)


def test_a_settled_candidate_is_dropped_while_others_go_on(server):
    server.script = script(candidate=lambda n: "no")
    models = ["-m", "openai/a", "-m", "openai/z", "-m", "openai/b", "--base-url", server.url]
    found = steelyard("run", numbered_cases(100), *models, "--check", "--json", code=1).json
    assert [c["gate"] for c in found["comparisons"]] == ["fail", "pass"]
    assert [t["trials"] < 20 for t in found["targets"].values()] == [False, True, False]


def test_errors_never_help_a_pass_and_never_cause_a_fail(server):
    server.script = script(candidate=lambda n: n % 10 == 0 and fail(500))
    found = versus(server, "--check", "--out", "r", "-j", 8, cases=150, code=3)
    assert (found["pairs"], len(found["unpaired"]), found["metrics"]["pass_rate"]["delta"]) == (135, 15, 0)
    assert {trial["why"] for trial in found["unpaired"]} == {"error"}
    server.script = echo
    assert versus(server, "--check", "--out", "r", "--resume", cases=150, code=0)["unpaired"] == []


def test_a_few_errors_do_not_hide_a_clear_result(server):
    server.script = script(candidate=lambda n: n == 0 and fail(500))
    versus(server, "--check", "--full", "-j", 8, cases=300, code=0)
    server.script = script(candidate=lambda n: fail(500) if n == 0 else "no")
    versus(server, "--check", code=1)


@pytest.mark.parametrize(
    ("baseline", "candidate", "flags", "expected"),
    [
        ({"input": 100}, {"input": 101}, [], {"uncached_input_tokens": "pass", "cost_usd": "pass"}),
        ({"input": 100}, {"input": 104}, [], {"uncached_input_tokens": "fail", "cost_usd": "pass"}),
        (
            {"input": 100},
            {"input": 104},
            ["--max-input-regression-pct", 5],
            {"uncached_input_tokens": "pass", "cost_usd": "pass"},
        ),
        ({"output": 10}, {"output": 13}, [], {"uncached_input_tokens": "pass", "cost_usd": "fail"}),
        (
            {"output": 10},
            {"output": 13},
            ["--max-cost-regression-pct", 10],
            {"uncached_input_tokens": "pass", "cost_usd": "pass"},
        ),
        ({}, {"usage": False}, [], {"uncached_input_tokens": "inconclusive", "cost_usd": "inconclusive"}),
        ({"usage": False}, {"usage": False}, [], {"request_bytes": "pass", "cost_usd": None}),
        ({"cache_read": 20}, {}, [], {"uncached_input_tokens": "fail", "cost_usd": "pass"}),
    ],
)
def test_default_lines_on_tokens_and_cost(server, baseline, candidate, flags, expected):
    server.script = script(lambda n: Say(str(n), **baseline), lambda n: Say(str(n), **candidate))
    found = versus(server, "--check", *flags, cases=8, extra="price = {input = 1, output = 1}")
    assert verdicts(found) == {"pass_rate": "pass"} | expected


def test_any_metric_can_be_gated_and_a_saving_demanded(server):
    server.script = script(lambda n: Say(str(n), output=100), lambda n: Say(str(n), output=40, delay=0.15))
    gate = "output_tokens.max_rise_pct = -10\nlatency_ms.max_rise_pct = 50\nmean_score.min_pct = 100"
    assert verdicts(versus(server, "-j", 8, cases=12, gate=gate, code=1)) == {
        "output_tokens": "pass",
        "latency_ms": "fail",
        "mean_score": "pass",
    }
    assert (
        versus(server, cases=3, gate="cost_usd.max_rise_pct = 5", code=3)["lines"][0]["note"]
        == "the baseline has no such figure"
    )


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ("pas_rate.min_pct = 5", '"pass_rate"'),
        ("pass_rate.max_rise_pct = 5", "max_drop_points"),
        ("cost_usd = {}", "max_rise_pct"),
    ],
)
def test_a_bad_gate_is_refused(server, gate, words):
    assert words in versus(server, gate=gate, code=2).stderr
    assert server.requests == []


@pytest.mark.parametrize(("reply", "code"), [("1", 0), ("no", 1), (fail(500), 3)])
def test_a_floor_needs_no_baseline(server, reply, code):
    numbered_cases(2)
    server.script = script(lambda n: n == 1 and reply)
    write("suite.toml", 'cases_from = "cases.jsonl"\ngate.pass_rate.min_pct = 100')
    steelyard("run", "suite.toml", *server.flags, "--retries", 0, code=code)


def test_check_without_a_baseline_is_refused(server):
    assert "--baseline" in steelyard("run", numbered_cases(2), *server.flags, "--check", code=2).stderr


def test_cold_and_warm_steps_are_gated_apart(server):
    def respond(request):
        cold, candidate = len(request.messages) == 1, request.body["model"] == "z"
        return Say("1", input=100 + (0 if not candidate else 30 if cold else -60))

    server.script = respond
    cases = [Case("talk", steps=["one", "two"], expect=[answer(1)])]
    result = run(cases, {m: Model(f"openai/{m}", server.url) for m in "az"}, repeats=4, check=True)
    lines = {line.metric: line.verdict for line in compare(result["a"], result["z"]).lines}
    assert [lines[f"{step}uncached_input_tokens"] for step in ("", "cold.", "warm.")] == ["pass", "fail", "pass"]


def test_a_gate_waits_for_the_first_case_with_steps(server):
    def respond(request):
        candidate = request.body["model"] == "z"
        return Say("1" if candidate else "no", input=100 if len(request.messages) > 1 or not candidate else 10)

    server.script = respond
    cases = [Case(str(n), "p", [answer(1)]) for n in range(29)] + [Case("talk", steps=["a", "b"], expect=[answer(1)])]
    result = run(cases, {m: Model(f"openai/{m}", server.url) for m in "az"}, check=True, seed=3)
    assert list(result.manifest.plan.pairs()).index(("talk", 1)) > 20
    assert compare(*result.values()).metrics["warm.uncached_input_tokens"].pairs == 1


def stored(server, name, *flags, cases=80):
    steelyard("run", numbered_cases(cases), *server.flags, "--out", name, "-j", 8, "--retries", 0, *flags)


def test_stored_runs_compare_without_a_call(server):
    server.script = echo
    stored(server, "old")
    stored(server, "new", "--temperature", 0.5)
    server.requests.clear()
    assert "temperature (not set to 0.5)" in steelyard("compare", "old", "new", "--check", code=0).stdout
    assert compare(open_run("old")["openai/mock"], open_run("new")["openai/mock"], check=True).gate == "pass"
    assert server.requests == []

    lines = Path("new/trials.jsonl").read_text().splitlines(keepends=True)
    write("new/trials.jsonl", "".join([*lines[5:], lines[-1]]))
    found = steelyard("compare", "old", "new", "--check", "--json", code=3).json["comparisons"][0]
    assert sorted(trial["why"] for trial in found["unpaired"]) == ["duplicate", *["missing"] * 5]
    write("new/trials.jsonl", "")
    assert (
        steelyard("compare", "old", "new", "--json", code=3).json["comparisons"][0]["metrics"]["pass_rate"]["delta"]
        is None
    )


@pytest.mark.parametrize(
    ("change", "part"), [({"prompt": "other 0"}, "cases"), ({"answer": 5}, "graders"), ({"id": "x"}, "cases")]
)
def test_runs_of_different_suites_are_refused(server, change, part):
    stored(server, "old", cases=1)
    steelyard(
        "run", write("b.jsonl", [{"id": "c0", "prompt": "say 0", "answer": 0} | change]), *server.flags, "--out", "new"
    )
    assert f"their {part} differ" in steelyard("compare", "old", "new", code=2).stderr


def test_an_undeclared_change_of_model_blocks_the_gate(server):
    for name in ("old", "new"):
        server.script = lambda request, name=name: Say(echo(request), model=f"{name}-weights")
        stored(server, name)
    assert "old-weights" in steelyard("compare", "old", "new", code=0).stdout
    assert "blocked" in steelyard("compare", "old", "new", "--check", code=3).stdout
    steelyard("compare", "old", "new", "--check", "--allow-model-change", code=0)


def test_a_stored_baseline_is_reused_where_hashes_match(server):
    server.script, priced = echo, "price = {input = 1, output = 1}"
    versus(server, "--out", "old", cases=10, extra=priced)
    server.requests.clear()
    found = versus(server, "--baseline", "old", "--check", cases=12, extra=priced, code=0)
    assert sorted(r.prompt for r in server.requests if r.body["model"] == "a") == ["say 10", "say 11"]
    assert (found["pairs"], len(server.requests)) == (12, 14)
    assert verdicts(found) == {"pass_rate": "pass", "input_tokens": "pass", "cost_usd": None}
    assert "settings of alpha" in versus(server, "--baseline", "old", extra='system = "Be brief."', code=2).stderr


def test_a_dry_run_counts_a_stored_error_as_still_to_run(server):
    server.script = script(lambda n: n == 1 and fail(500))
    versus(server, "--out", "old", cases=4)
    assert versus(server, "--baseline", "old", "--dry-run", cases=4).json["trials"] == 5


def test_a_lone_target_runs_against_a_stored_baseline(server):
    server.script = echo
    stored(server, "old")
    server.script = lambda request: "no"
    server.requests.clear()
    found = steelyard(
        "run", "cases.jsonl", *server.flags, "--baseline", "old", "--check", "--json", "--temperature", 1, code=1
    ).json
    assert found["comparisons"][0]["pairs"] == len(server.requests) - 1 < 20  # one tries the temperature
    assert "c80" in steelyard("run", numbered_cases(81), *server.flags, "--baseline", "old", code=2).stderr


def test_a_dry_run_calls_and_writes_nothing(server):
    plan = versus(server, "--dry-run", "--repeats", 5, gate=FIVE_POINTS, cases=200, code=0).json
    assert plan["trials"] == 2000
    assert plan["detectable_change"] == pytest.approx(2.8 * (0.2 / 1000) ** 0.5, abs=0.002)
    assert "needs at least 81 pairs" in steelyard("run", "suite.toml", "--dry-run", "--case", "c1").stdout
    assert (server.requests, server.other_requests, Path(".steelyard").exists()) == ([], [], False)


@pytest.mark.parametrize("jobs", [1, 32])
def test_max_cost_caps_the_run_and_keeps_what_finished(server, jobs):
    server.script = lambda request: Say(echo(request), input=1000, output=0, delay=0.01)
    arguments = ["--max-cost", 0.105, "-j", jobs, "--out", "r"]
    found = versus(server, *arguments, cases=50, extra="price = {input = 10, output = 10}", code=3)
    assert len(server.requests) == len(trials("r")) == 2 * found["pairs"] == 10
    versus(server, *arguments, "--resume", cases=50, extra="price = {input = 10, output = 10}", code=3)
    assert len(server.requests) == 10


def test_max_cost_does_not_price_a_slow_dear_target_by_a_cheap_one(server):
    server.script = script(lambda n: Say(str(n), input=1), lambda n: Say(str(n), input=10_000, delay=0.8))
    versus(server, "--max-cost", 0.25, "-j", 8, "--out", "r", extra="price = {input = 10, output = 0}", code=3)
    assert 0.1 < sum(trial["metrics"]["cost_usd"] for trial in trials("r")) <= 0.25


def test_max_cost_needs_a_price_and_usage(server):
    assert "needs a price" in versus(server, "--max-cost", 1, code=2).stderr
    server.script = lambda request: Say("1", usage=False)
    versus(server, "--max-cost", 1, "-j", 8, extra="price = {input = 1, output = 1}", code=3)
    assert len(server.requests) == 1
    server.script = script(candidate=lambda n: Say("1", usage=False))
    versus(server, "--max-cost", 1, "-j", 8, extra="price = {input = 1, output = 1}", code=3)
    assert len(server.requests) == 1 + 2


def test_markdown_and_junit_keep_names_as_text(server):
    hostile = "<img src=x>|[a](http://e.example) @all \x1b[2J\x00"
    server.script = lambda request: "no" if request.body["model"] == "z" else "1"
    cases = write("c.jsonl", [{"id": f"{hostile}{n}", "prompt": "p", "answer": 1} for n in range(8)])
    steelyard("run", cases, "-m", "openai/a", "-m", "openai/z", "--base-url", server.url, "--check", code=1)
    markdown = steelyard("show", "latest", "--format", "md").stdout
    assert "| pass rate | 100.0% | 0.0% | -100.0 |" in markdown
    outside_code = "".join(markdown.split("\n```")[::2])
    assert not any(live in outside_code for live in ("<img", "[a](", "@all", "http://e"))
    assert "\x1b" not in markdown
    steelyard("show", "latest", "--format", "junit", "-o", "junit.xml")
    root = ElementTree.parse("junit.xml").getroot()
    gate = {case.get("name"): [child.tag for child in case] for case in root[0].iter("testcase")}
    assert gate == {
        "pass rate falls at most 5 points": ["failure"],
        "uncached input rises at most 2%": [],
        "cost rises at most 5%": ["skipped"],
        "no case breaks": ["skipped"],
    }
    assert "100.0% to 0.0%, 95% interval of the change -100.0 to" in root[0][0][0].get("message")
    assert (root.get("tests"), root.get("failures")) == ("20", "9")


def test_published_gsm8k_flips_and_p_value(shared):
    rows = [
        json.loads(line)
        for line in gzip.decompress((shared / "data/gsm8k/example_model_solutions.jsonl.gz").read_bytes()).splitlines()
    ]
    cases = [Case(str(n), str(n), [answer("True")]) for n in range(len(rows))]

    def system(name):
        async def label(prompt):
            return str(rows[int(prompt)][name]["is_correct"])

        return label

    result = run(cases, {name: system(name) for name in ("175b_finetuning", "6b_verification")}, artifact=False)
    found = compare(*result.values())
    assert (len(found.better), len(found.worse), round(found.p_value, 6)) == (209, 152, 0.003151)
    assert "6b_verification passes more cases" in str(found)


@pytest.mark.parametrize(
    ("candidate", "remedy"),
    [
        (lambda n: Say(str(n), input=104), "with --max-input-regression-pct, or"),
        (lambda n: Say(str(n), input=200), "with --max-input-regression-pct and --max-cost-regression-pct, or"),
        (lambda _: Say("no", input=200), None),
    ],
)
def test_a_fail_on_amounts_alone_names_the_flags_that_allow_them(server, candidate, remedy):
    server.script = script(lambda n: Say(str(n), input=100), candidate)
    versus(server, "--check", cases=8, extra="price = {input = 1, output = 1}", code=1)
    shown = " ".join(steelyard("show", "latest").stdout.split())
    assert remedy in shown if remedy else "--max-" not in shown


def test_a_comparison_in_which_nothing_scores_says_so(server):
    server.script = lambda _: "no"
    versus(server, cases=8, code=0)
    shown = " ".join(steelyard("show", "latest").stdout.split())
    assert "No trial on either side scored anything" in shown
    assert "No change in pass rate is shown" not in shown
