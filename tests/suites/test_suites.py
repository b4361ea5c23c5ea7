"""TOML suites, the starter suite, and the schema for editors."""

import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from steelyard import UsageError, run

from support.cli import echo, numbered_cases, steelyard, trials, write
from support.server import Say

CASE = '[cases.a]\nprompt = "say 1"\nexpect.answer = 1\n'
FULL = """
repeats = 2
cases_from = ["more/cases.jsonl"]

[defaults]
temperature = 0

[targets.plain]

[targets.terse]
system = "Be terse."

[every_case]
system = "Use digits."
expect.max_chars = 20

[cases.talk]
steps = [{ prompt = "say 3", expect.answer = 3 }, "say 4"]
expect.python = "checks:is_four"

[cases.weather]
prompt = "forecast"
expect.calls = [{ name = "weather", arguments.city = "Oslo" }]
expect.contains = "-3"

[cases.weather.tools.weather]
parameters = { type = "object", properties.city.type = "string" }
result = { celsius = -3 }

[cases.c1]
expect.not_contains = "1"
"""


def script(request):
    last = request.messages[-1]
    if last["role"] == "tool":
        return last["content"]
    return Say(calls=[("weather", {"city": "Oslo"})]) if request.prompt == "forecast" else echo(request)


def test_a_suite_with_steps_tools_files_and_a_python_grader(server):
    server.script = script
    numbered_cases(2, "evals/more/cases.jsonl")
    write("evals/checks.py", "def is_four(evidence):\n    return evidence.output == '4', 'looked'\n")
    steelyard(
        "run", write("evals/suite.toml", "\ufeff" + FULL.replace("\n", "\r\n")), *server.flags, "--out", "o", code=0
    )
    done = trials("o")
    assert len(done) == 16
    assert {t["case"]: (t["outcome"], [score["name"] for score in t["scores"]]) for t in done} == {
        "talk": ("pass", ["step 1 answer", "is_four", "max_chars"]),
        "weather": ("pass", ["calls", "contains", "max_chars"]),
        "c0": ("pass", ["answer", "max_chars"]),
        "c1": ("fail", ["not_contains", "answer", "max_chars"]),
    }
    requests = [r for r in server.requests if "reply with the word: ready" not in r.prompt]  # the temperature's check
    assert {r.messages[0]["content"] for r in requests} == {"Use digits.", "Be terse.\n\nUse digits."}
    assert not any(word in r.raw.decode() for r in server.requests for word in ("is_four", "max_chars"))


def test_case_selects_by_id_or_glob_and_refuses_an_unknown_one(server):
    cases = numbered_cases(12)
    steelyard("run", cases, *server.flags, "--case", "c3", "--case", "c1?", "--out", "o", code=0)
    assert [trial["case"] for trial in trials("o")] == ["c3", "c10", "c11"]
    assert 'unknown case "c333"' in steelyard("run", cases, *server.flags, "--case", "c333", code=2).stderr


def test_a_python_target_from_beside_the_suite():
    write("s/bot.py", "def reply(prompt):\n    return prompt[-1]\n")
    assert (
        run(write("s/suite.toml", '[targets.bot]\npython = "bot:reply"\n' + CASE), artifact=False)["bot"].pass_rate == 1
    )


def test_rows_take_their_prompt_checks_and_files_from_every_case():
    write("fixture/note.txt", "tea")
    write("a.csv", "TOPIC,Word\nrain,{{ 7 * 7 }}\n")
    write("b.jsonl", [{"Topic": "sun", "word": "hot"}])
    every = '[every_case]\nprompt = "{{Topic}}: {{word}}"\nfiles = "fixture"\nexpect.contains = "tea"'

    def target(prompt, workspace):
        return f"{prompt} {(workspace / 'note.txt').read_text()}"

    results = run(write("suite.toml", f'cases_from = ["a.csv", "b.jsonl"]\n{every}'), target, sandbox=False)
    assert [(t.case, t.output, t.outcome) for t in results["target"].trials] == [
        ("a-1", "rain: {{ 7 * 7 }} tea", "pass"),
        ("b-1", "sun: hot tea", "pass"),
    ]


def test_case_files_and_graders_stay_out_of_a_fixture_that_holds_them():
    write("app/main.py", "")
    write("app/checks.py", "def sees_only_the_app(evidence):\n    return evidence.output == 'main.py'\n")
    write("app/cases.jsonl", [{"prompt": "p", "files": ".", "python": "checks:sees_only_the_app"}])
    suite = write("evals/suite.toml", 'cases_from = "../app/cases.jsonl"')
    results = run(
        suite, {"t": lambda prompt, workspace: " ".join(p.name for p in workspace.glob("*.*"))}, sandbox=False
    )
    assert [(trial.output, trial.outcome) for trial in results["t"].trials] == [("main.py", "pass")]


def test_a_misspelt_key_exits_2_before_any_request(server):
    suite = write("suite.toml", CASE + '[cases.add-column]\nprompt = "p"\nexpect.changed_olny = ["a"]')
    done = steelyard("run", suite, *server.flags, code=2)
    wanted = 'error: suite.toml, cases.add-column.expect: unknown key "changed_olny". Did you mean "changed_only"?\n'
    assert (done.stderr, done.stdout, server.requests) == (wanted, "", [])
    assert not Path(".steelyard").exists()


MODEL = '[defaults]\nmodel = "ollama/x"\n'
UNKNOWN_KEYS = [
    ("repeat = 2\n" + CASE, 's.toml: unknown key "repeat". Did you mean "repeats"?'),
    (CASE + "promt = 1", 's.toml, cases.a: unknown key "promt". Did you mean "prompt"?'),
    (CASE + "[every_case]\nfile = 'x'", 's.toml, every_case: unknown key "file". Did you mean "files"?'),
    (CASE + MODEL + "temprature = 0", 's.toml, defaults: unknown key "temprature"'),
    (CASE + MODEL + "[targets.t]\nsytem = ''", 's.toml, targets.t: unknown key "sytem". Did you mean "system"?'),
    (CASE + "[judge]\nmodel = 'a/b'\nurl = ''", 's.toml, judge: unknown key "url"'),
    (CASE + MODEL + "[gate]\npass_rate.max_drop = 1", 's.toml, gate.pass_rate: unknown key "max_drop"'),
    ("[cases.a]\nsteps = [{prompt = 'p', expect.anser = 1}]", 'cases.a.steps[0].expect: unknown key "anser"'),
    ("repeats = 0\n" + CASE, "s.toml, repeats: expected `int` >= 1"),
]
BAD = [
    (CASE + CASE, "s.toml: not valid TOML: Cannot declare ('cases', 'a') twice (at line 4"),
    ('[cases.a]\nprompt = "p"', 's.toml, cases.a: case "a" has nothing to check'),
    ("[cases.a]\nexpect.answer = 1", 'case "a" has no prompt'),
    ("[[cases]]\nprompt = 'p'", "s.toml, cases: expected a table"),
    ("", "holds no cases"),
    (CASE, "names no target"),
    (CASE + "files = 'gone'", 's.toml, cases.a.files: "gone" does not exist'),
    ("cases_from = 'gone.csv'", "gone.csv: No such file"),
    ("cases_from = 'cases.jsonl'\n[cases.c9]\nexpect.answer = 1", 'no case in cases_from has the id "c9"'),
    (
        "cases_from = 'cases.jsonl'\n" + CASE.replace(".a]", ".c0]"),
        'duplicate id "c0"; the first is at s.toml, cases.c0',
    ),
    ("cases_from = 'cases.jsonl'\nevery_case.prompt = '{{promt}}'", 'unknown column "promt"'),
    (MODEL + CASE + "expect.python = 'nowhere:f'", "cases.a.expect: cannot import nowhere"),
    (CASE + "tools.t.parameters.city = 'string'", 'the parameters of "t" must be a JSON Schema'),
    (CASE + "tools = [{name = 't'}, {name = 't'}]", 'two tools are named "t"'),
    ("[cases.a]\nsteps = ['p', {reload = true, expect.answer = 1}]", "a reload is a step of its own"),
    (CASE + "[targets.t]\nagent = 'pi'", 'targets.t: no model; set model = "provider/name", or give -m'),
    (CASE + MODEL + "[targets.t]\nskills = ['.']", "targets.t: skills needs an agent"),
    (CASE + "expect.json = " + "[" * 5000 + "]" * 5000, "limit of 64 levels"),
    ("a" + ".a" * 100_000 + " = 1", "limit of 64 levels"),
]


@pytest.mark.parametrize(("content", "message"), UNKNOWN_KEYS + BAD, ids=lambda text: text[-25:])
def test_a_bad_suite_is_refused_with_its_place_and_cause(content, message):
    numbered_cases(1)
    with pytest.raises(UsageError) as refusal:
        run(write("s.toml", content))
    assert message in str(refusal.value)


def test_init_writes_a_suite_that_runs_and_never_overwrites(server):
    server.script = lambda r: "42" if "17" in r.prompt else "Lisbon" if "Portugal" in r.prompt else "318"
    assert "steelyard run evals/suite.toml" in steelyard("init", "evals", code=0).stdout
    summaries = steelyard("run", "evals/suite.toml", *server.flags, "--json", code=0).json["targets"]
    assert {name: summary["passed"] for name, summary in summaries.items()} == {"plain": 9, "careful": 9}
    write("evals/suite.toml", "mine")
    assert "exists" in steelyard("init", "evals", code=2).stderr
    assert Path("evals/suite.toml").read_text() == "mine"


def test_the_schema_takes_good_suites_and_refuses_unknown_keys():
    schema = json.loads(steelyard("schema", code=0).stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    editor, project = jsonschema.Draft7Validator(schema), Path(__file__).parents[2]
    agents = "[defaults]\nagent = 'pi'\n[targets.t]\nskills = ['s']\n[gate]\nwarm.latency_ms.max_rise_pct = 1\n"
    own = [*project.glob("examples/**/suite.toml"), project / "src/steelyard/suites/starter.toml"]
    for text in FULL, "judge = 'a/b'\n" + agents + CASE, *(path.read_text() for path in own):
        editor.validate(tomllib.loads(text))
    assert [text for text, _ in UNKNOWN_KEYS if editor.is_valid(tomllib.loads(text))] == []
