"""A target's own prompt, the matrix, and fixed turns."""

import subprocess
from contextlib import suppress

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard import Case, Model, UsageError, regrade, run
from steelyard.graders import answer, not_contains
from steelyard.suites.templates import Template

from support.cli import steelyard, write
from support.git import commit

ROWS = "id,question,answer\na,One?,1\nb,Two?,2\n"
SHOT = [{"role": "user", "content": "Nine?"}, {"role": "assistant", "content": "It is 9, sorry."}]


def suite(rest, server=None, rows=ROWS):
    file = write("rows.jsonl" if isinstance(rows, list) else "rows.csv", rows)
    address = f'defaults.base_url = "{server.url}"\n' if server else ""
    return write("suite.toml", f'cases_from = "{file}"\n{address}{rest}')


def sent(server):
    return sorted([message["content"] for message in request.messages] for request in server.requests)


def settings(result):
    return {name: target.settings for name, target in result.manifest.targets.items()}


def test_targets_have_their_own_prompts_and_are_paired_by_row(server):
    server.script = lambda request: "1" if "Think" in request.prompt else "0"
    write("prompts/steps.md", "{{question}} Think.\n")
    write("prompts/system.md", "This is {{id}}.")
    targets = """
    targets.direct.prompt = "Q: {{question}}"
    targets.stepwise = {prompt = "file://prompts/steps.md", system_files = ["prompts/system.md"]}
    targets.plain = {}
    """
    result = run(suite(targets, server), model="openai/m", case="a")
    assert sent(server) == [["One?"], ["Q: One?"], ["This is a.", "One? Think."]]
    assert [arm.summary.passed for arm in result.values()] == [0, 1, 0]
    assert settings(result)["direct"]["prompt"] == "Q: {{question}}"
    assert [arm.summary.passed for arm in regrade(result).values()] == [0, 1, 0]


def test_a_case_keeps_its_key_when_the_baseline_s_prompt_changes(server):
    def key(prompt):
        result = run(suite(f'targets.only.prompt = "{prompt}"', server), model="openai/m")
        return result.manifest.hashes, result.manifest.targets["only"].hash

    (cases, target), (same_cases, other_target) = key("A {{question}}"), key("B {{question}}")
    assert cases == same_cases
    assert target != other_target


def test_rows_without_a_prompt_column_are_checked_as_each_target_shows_the_options(server):
    server.script = lambda request: "B" if "B. Oslo" in request.prompt else "Oslo"
    targets = """
    targets.lettered.prompt = "{{stem}}"
    targets.listed.prompt = "{{stem}} {{choices | join(' or ')}}"
    """
    rows = [{"stem": "Where?", "choices": ["Bergen", "Oslo"], "answer": 1}]
    assert [arm.summary.passed for arm in run(suite(targets, server, rows), model="openai/m").values()] == [1, 1]


def test_a_prompt_goes_around_a_case_s_own_in_a_suite_and_in_python(server):
    path = write("suite.toml", 'cases.a = {prompt = "One?", expect.answer = 1}\ntargets.x.prompt = "{{prompt}} Think."')
    run(path, model="openai/m", base_url=server.url)
    prompts = {"short": "{{prompt}} Be brief.", "taught": [*SHOT, {"role": "user", "content": "{{prompt}}"}]}
    result = run([Case("a", "One?", answer(1))], Model("openai/m", server.url), prompt=prompts)
    assert list(result) == ["short", "taught"]
    assert sent(server) == [["Nine?", "It is 9, sorry.", "One?"], ["One? Be brief."], ["One? Think."]]


def test_prompt_names_the_prompt_of_every_kind_of_case(server):
    rest = 'cases.own = {prompt = "Three?", expect.answer = 3}\ntargets.x.prompt = "{{prompt}} Go."'
    run(suite(rest, server), model="openai/m")
    assert sent(server) == [["One? Go."], ["Three? Go."], ["Two? Go."]]


def test_a_matrix_makes_a_target_of_each_combination_and_stores_its_factors(server):
    matrix = """
    [matrix]
    model = ["openai/a", "openai/b"]
    prompt = {direct = "{{question}}", stepwise = "{{question}} Think."}
    request.top_p = [0.5, 1]
    """
    result = run(suite(matrix, server), case="a")
    asked = [request.body for request in server.requests if "One?" in request.prompt]
    assert len({(body["model"], body["messages"][0]["content"], body["top_p"]) for body in asked}) == len(result) == 8
    name = "openai/a@direct@request.top_p=0.5"
    assert next(iter(result)) == name
    assert settings(result)[name]["factors"] == {"model": "openai/a", "prompt": "direct", "request.top_p": "0.5"}


def test_a_swept_secret_stays_out_of_names_and_factors(server):
    result = run(suite('matrix.request = {api_key = ["k-one", "k-two"], effort = ["low"]}', server), model="openai/m")
    assert list(result) == ["request.api_key-1@request.effort=low", "request.api_key-2@request.effort=low"]
    assert "k-one" not in str(settings(result))


def test_models_of_the_command_line_are_a_factor(server):
    result = run(suite('matrix.system = ["Be brief.", "Be kind."]', server), model=["openai/a", "openai/b"], limit=1)
    assert settings(result)["openai/b@system-2"]["factors"] == {"model": "openai/b", "system": "system-2"}


@pytest.mark.parametrize(
    ("rest", "keywords", "message"),
    [
        (f"matrix = {{max_tokens = {list(range(1, 14))}, max_turns = [1, 2, 3, 4, 5]}}", {}, "65 targets"),
        ("matrix.temperature = [0, 0]", {}, "the same value twice"),
        ("matrix.temperature = 0", {}, "takes a list"),
        ("matrix.temprature = [0, 1]", {}, 'Did you mean "temperature"'),
        ("matrix.temperature = [0, 1]\ntargets.a.temperature = 2", {}, "also set outside it"),
        ("matrix.max_tokens = [1, 2]", {"max_tokens": 3}, "would override all the values"),
        ('targets.a.prompt = "{{questoin}}"', {}, 'Did you mean "question"'),
        ('targets.a.prompt = "prompts/a.md"', {}, "would never be sent"),
        ('targets.a.prompt = "file://gone.md"', {}, "gone.md: No such file"),
        ('targets.a.prompt = "{{question}}"', {"prompt": "Q {{question}}"}, "each has its own"),
        ('targets.a.prompt = "{{question}}"\nevery_case.prompt = "Q {{question}}"', {}, "every target has its own"),
    ],
)
def test_what_would_have_no_effect_is_refused(rest, keywords, message):
    with pytest.raises(UsageError, match=message):
        run(suite(rest), model="ollama/m", dry_run=True, **keywords)


def test_fixed_turns_are_sent_but_never_graded_or_counted(server):
    server.script = lambda request: "1"
    conversation = [
        {"role": "system", "content": "Count."},
        {"role": "user", "content": [{"type": "text", "text": "Zero?"}]},
        {"role": "assistant", "content": "0"},
        {"role": "user", "content": "Next?"},
        {"role": "assistant", "content": "1"},
    ]
    shots = ", ".join(f'{{role = "{turn["role"]}", content = "{turn["content"]}"}}' for turn in SHOT)
    rest = (
        f'every_case = {{history = [{shots}], expect.not_contains = "sorry"}}\ntargets.t.prompt = "{{{{prompt}}}} Go."'
    )
    [trial] = run(suite(rest, server, [{"messages": conversation}]), model="openai/m")["t"].trials
    assert sent(server) == [["Count.", "Nine?", "It is 9, sorry.", "Zero?", "0", "Next? Go."]]
    assert (trial.outcome, trial.metrics.turns, len(trial.scores)) == ("pass", 1, 2)


def test_a_function_takes_fixed_turns_or_is_refused():
    cases = [Case("a", "One?", not_contains("x"), history=SHOT)]
    [trial] = run(cases, {"t": lambda prompt, history: history[1].content}, artifact=False)["t"].trials
    assert trial.output == SHOT[1]["content"]
    with pytest.raises(UsageError, match="fixed turns"):
        run(cases, {"t": lambda prompt: prompt}, artifact=False)


def test_two_revisions_compare_a_target_s_prompt_file_on_a_sample(server):
    path = suite('targets.t.prompt = "file://p.md"', server)
    write("p.md", "Old {{question}}")
    commit()
    write("p.md", "New {{question}}")
    run(path, model="openai/m", against="HEAD", limit=1, full=True)
    assert sent(server) == [["New Two?"], ["Old Two?"]]


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([{"role": "tool", "content": "3"}], 'the role "tool"'),
        ([{"role": "user", "content": [{"type": "input_audio"}]}], 'type "input_audio"'),
        ([SHOT[0], {"role": "assistant", "content": "It is nine, as far as I know."}], "a reply that no check uses"),
        ([{"role": "assistant", "content": "", "tool_calls": [{}]}, SHOT[0]], 'has "tool_calls"'),
    ],
)
def test_messages_that_cannot_be_sent_as_they_are_are_refused(messages, message):
    with pytest.raises(UsageError, match=message):
        run(suite("every_case.expect.max_chars = 9", rows=[{"messages": messages}]), model="ollama/m", dry_run=True)


PASSAGE = "Die Hauptstadt von Norwegen ist seit vielen Jahren Oslo."


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"prompt": "1?", "答案": 1}, {"prompt": "2?", "答案": 2}], '"答案" may hold the answer'),
        ([{"prompt": "Wo?", "Kontext": PASSAGE, "answer": "Oslo"}], "its text holds the answer"),
        ([{"prompt": "Wahr?", "Absatz": PASSAGE * 2, "answer": "ja"}], "longer than the prompt"),
        ([{"prompt": "Double it.", "x": n, "answer": 2 * n} for n in range(3)], "rows with the same prompt"),
    ],
)
def test_a_needed_column_is_refused_whatever_its_name(rows, message):
    with pytest.raises(UsageError, match=message):
        run(suite("every_case.expect.max_chars = 9", rows=rows), model="ollama/m", dry_run=True)


def test_notes_and_everyday_words_are_only_listed():
    row = {"Stufe": "leicht", "repo": "a/b", "setup": "x", "solution": "Add.", "math": "yes", "test": "t", "rank": 1}
    plan = run(suite("", rows=[{"prompt": "One?", "answer": 1, **row}]), model="ollama/m", dry_run=True)
    assert f"Columns that nothing uses: {', '.join(row)}." in plan.render()


@given(st.lists(st.sampled_from(["{{a}}", "{{ b }}", "{", "}", "%", "#", "\n", "\r", " x", "{{none}}"]), max_size=8))
def test_plain_placeholders_are_filled_as_jinja_would(pieces):
    source = "".join(pieces)
    row = {"a": "{0}", "b": "{{a}}\n", "none": "n"}
    with suppress(jinja2.TemplateError, UsageError):
        assert Template(source).text(row) == jinja2.Template(source).render(row)


def test_a_shared_prompt_in_a_file_is_read_as_each_revision_has_it(server):
    write("rows.jsonl", [{"question": "Sum?", "answer": 42}])
    write("suite.toml", 'cases_from = "rows.jsonl"\nevery_case.prompt = "file://ask.md"')
    write("ask.md", "Old: {{question}}")
    for command in "init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm first":
        subprocess.run(["git", *command.split()], check=True)
    write("ask.md", "New: {{question}}")
    steelyard("run", "suite.toml", "--against", "HEAD", *server.flags)
    assert {request.prompt for request in server.requests} == {"Old: Sum?", "New: Sum?"}


def test_a_template_wraps_a_prompt_each_time_that_it_is_asked(server):
    file = write("suite.toml", '[cases.sum]\nprompt = "1 + 1?"\nasks = 2\nexpect.answer = 2')
    steelyard("run", file, "--prompt", "Be brief. {{prompt}}", *server.flags)
    assert [request.prompt for request in server.requests] == ["Be brief. 1 + 1?"] * 2


def test_a_regrade_expects_each_answer_as_its_prompt_showed_the_options(server):
    server.script = lambda request: "B" if "B. Oslo" in request.prompt else "Oslo"
    write("rows.jsonl", [{"question": "Where?", "choices": ["Bergen", "Oslo"], "answer": 1}])
    prompts = ["--prompt", "{{question}}", "--prompt", "{{question}} {{choices | join(' or ')}}"]
    steelyard("run", "rows.jsonl", *prompts, "--out", "out", *server.flags)
    regraded = steelyard("grade", "out", *prompts[:2], "--json").json
    assert [target["passed"] for target in regraded["targets"].values()] == [1, 1]
    assert regraded["comparisons"][0]["pairs"] == 1


def test_an_options_text_passes_where_a_prompt_shows_no_letters(server):
    server.script = lambda request: "B" if "B. Oslo" in request.prompt else "Oslo"
    write("rows.csv", "question,choices,answer\n" + "".join(f"Where?,\"['Bergen', 'Oslo']\",{key}\n" for key in "B1A0"))
    prompts = ["--prompt", "{{question}}", "--prompt", "{{question}} {{choices | join(' or ')}}"]
    done = steelyard("run", "rows.csv", *prompts, "--json", *server.flags)
    assert [target["passed"] for target in done.json["targets"].values()] == [2, 2]
