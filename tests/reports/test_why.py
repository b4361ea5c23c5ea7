"""A comparison says what differs, which checks moved, and where two trials went apart."""

import json
import os
import pty

from steelyard import Case, Model, Tool, run
from steelyard.graders import answer, rubric

from support.cli import start, steelyard, write
from support.git import commit
from support.server import Say

LOOK_UP = Tool("look_up", result="The answer is 42.")
RULES = "\n".join(f"Rule {n}." for n in range(30))


def compare_prompts(server, system=f"{RULES}\nNever look anything up.", **options):
    def respond(request):
        if "Never" in request.messages[0]["content"]:
            return Say("41") if len(request.messages) > 2 else Say(calls=[("look_up", {"page": 9})])
        return Say("42") if len(request.messages) > 2 else Say(calls=[("look_up", {"page": 1})])

    server.script = respond
    targets = {"old": Model("openai/m", server.url, system=RULES), "new": Model("openai/m", server.url, system=system)}
    return run([Case("sum", "What is it?", [answer(42)], tools=[LOOK_UP])], targets, repeats=3, **options)


def test_a_comparison_shows_the_diff_and_the_first_step_that_differed(server):
    result = compare_prompts(server)
    text = result.render()
    assert "  === system prompt\n" in text
    assert "\n  +Never look anything up.\n" in text
    assert "Rule 3." not in text
    assert "What differs: system prompt (+1 -0 lines)." in text
    assert 'went apart at step 1:\n    old called look_up {"page":1}\n    new called look_up {"page":9}\n' in text
    assert all("+Never look anything up." in result.render(kind) for kind in ("md", "html", "json"))


def test_a_failed_gate_says_why_in_one_screen(server):
    lines = compare_prompts(server, check=True).render().splitlines()
    assert (lines[0].startswith("  Gate failed"), "  +Never look anything up." in lines) == (True, True)
    assert len(lines) <= 24


def test_a_short_diff_spends_no_line_on_an_empty_one(server):
    text = compare_prompts(server, system=f"{RULES}\n\nNever look.\n\nNever ask.\n\nBe brief.", check=True).render()
    assert "  === system prompt\n  +Never look.\n  +Never ask.\n  +Be brief.\n" in text


def test_a_change_of_model_is_named_once(server):
    server.script = lambda request: Say("42", model=request.body["model"])
    targets = {name: Model(f"openai/{name}", server.url) for name in ("large", "small")}
    text = run([Case("sum", "What is it?", [answer(42)])], targets).render()
    assert "What differs: model (openai/large to openai/small)." in text


def test_a_long_line_is_shown_where_it_changed(server):
    start = "Use this skill when the user asks about tea. " * 9
    targets = {name: Model("openai/m", server.url, system=f"{start}Also {name}. {start}") for name in ("pots", "cups")}
    text = run([Case("sum", "What is it?", [answer(42)])], targets).render()
    assert ("Also pots." in text, "Also cups." in text) == (True, True)


def test_show_names_what_was_lost_and_counts_the_checks_that_it_leaves_out(server):
    def respond(request):
        if request.body["model"] != "judge":
            return request.body["model"]
        asked = json.loads(request.prompt)["criterion"]
        met = asked != "It rhymes." and (asked != "It is kind." or "kindly" in request.prompt)
        return json.dumps({"reason": "so", "pass": met})

    server.script = respond
    criteria = [*(f"It has part {n}." for n in range(8)), "It rhymes.", "It is kind."]
    targets = {name: Model(f"openai/{name}", server.url) for name in ("kindly", "curtly")}
    result = run([Case("c", "Hello", [rubric(criteria)])], targets, judge=Model("openai/judge", server.url))
    lead = result.render("text", "c").partition("c, kindly, repeat 1")[0]
    assert 'failed: rubric: not met "It is kind.": so\n' in lead
    assert ("never passes" in lead, "and 5 more" in lead) == (True, True)


def test_a_terminal_gets_the_outcomes_of_a_long_case_that_has_no_comparison(server):
    server.script = lambda request: "word\n" * 200
    run([Case("sum", "What is it?", [answer(42)])], Model("openai/m", server.url))
    reading, terminal = pty.openpty()
    with start("show", "latest", "sum", stdout=terminal) as process:
        process.wait()
    shown = os.read(reading, 100_000).decode()
    assert ("repeat 1: fail" in shown, "answer:" in shown, len(shown.splitlines()) <= 24) == (True, True, True)


def test_a_diff_stays_text(server):
    result = compare_prompts(server, "Never\n```\n<script>\x1b[2J @all")
    assert "\x1b" not in result.render()
    assert "<script>\x1b" not in result.render("html")
    assert "````diff" in result.render("md")


def test_show_leads_with_what_became_of_the_case_and_a_terminal_gets_no_more(server):
    compare_prompts(server)
    piped = steelyard("show", "latest", "sum", code=0).stdout
    assert piped.startswith(
        "  sum: old passed 3 of 3, new passed 0 of 3.\n\n  Case sum, repeat 1, went apart at step 1:"
    )
    assert "sum, new, repeat 3: fail" in piped
    reading, terminal = pty.openpty()
    with start("show", "latest", "sum", stdout=terminal) as process:
        process.wait()
    shown = os.read(reading, 100_000).decode()
    assert ("Add --all" in shown, "repeat 3: fail" in shown, len(shown.splitlines()) <= 24) == (True, False, True)


def test_each_criterion_is_shown_on_both_sides(server):
    def respond(request):
        if request.body["model"] != "judge":
            return request.body["model"]
        asked = json.loads(request.prompt)
        met = asked["criterion"] == "It greets." or (asked["criterion"] == "It is kind." and "kindly" in request.prompt)
        return json.dumps({"reason": "so", "pass": met})

    server.script = respond
    cases = [Case(f"c{n}", f"Hello {n}", [rubric("It greets.", "It is kind.", "It rhymes.")]) for n in range(12)]
    targets = {name: Model(f"openai/{name}", server.url) for name in ("kindly", "curtly")}
    result = run(cases, targets, judge=Model("openai/judge", server.url), check=True, full=True)
    checks = result.comparisons[0].checks
    assert [checks[f"criterion: It {what}."].delta for what in ("greets", "is kind", "rhymes")] == [0, -1, 0]
    assert "criterion: It is kind. (100.0% to 0.0%)" in result.render()
    assert "Never passes, on either side: criterion: It rhymes." in result.render()


def test_two_revisions_show_the_diff_of_a_project_file(server):
    write("project/AGENTS.md", "Be careful.\n")
    write("suite.toml", 'cases.a = { prompt = "Go.", files = "project", expect.answer = 42 }')
    commit(".")
    write("project/AGENTS.md", "Be quick.\n")
    shown = steelyard("run", "suite.toml", *server.flags, "--against", "main", code=0).stdout
    assert "  === project/AGENTS.md\n  @@ -1 +1 @@\n  -Be careful.\n  +Be quick.\n" in shown
    steelyard("export", "latest", "-o", "copy", code=0)
    assert "Be quick" not in steelyard("show", "copy").stdout


def test_long_names_of_targets_are_shortened_to_where_they_differ():
    targets = {"local/SomeVendor/Model-360M-Instruct": str, "local/SomeVendor/Model-135M-Instruct": lambda _: "no"}
    lines = run([Case("c", "5", [answer(5)])], targets).render().splitlines()
    assert lines[0].split() == ["Model-360M-Instruct", "Model-135M-Instruct"]
    assert "local/SomeVendor/Model-135M-Instruct" in lines[-1]
