"""What each side of two revisions gets of the suite and of its fixtures."""

import json
import os
from pathlib import Path

import pytest

from steelyard import Agent, run
from steelyard.core.options import Options
from steelyard.suites.revision_targets import settings_differ

from support.cli import steelyard, trials, write
from support.git import commit, git
from support.server import Say

ROWS = [{"id": f"c{n}", "question": f"say {n}", "answer": n} for n in range(12)]


def suite(every_case):
    write("rows.jsonl", ROWS)
    return write("suite.toml", f'cases_from = "rows.jsonl"\n[every_case]\n{every_case}')


def test_a_branch_that_ruins_the_prompt_fails(server):
    server.script = lambda request: "no" if "rhyme" in request.prompt else request.prompt.split()[-1]
    suite('prompt = "Please {{question}}"')
    commit()
    file = suite('prompt = "In rhyme, {{question}}"')
    done = steelyard("run", file, "--against", "main", "--check", "--json", "--out", "out", *server.flags, code=1)
    assert {(trial["target"][:4], trial["transcript"][0]["content"][:6]) for trial in trials("out")} == {
        ("main", "Please"),
        ("work", "In rhy"),
    }
    (comparison,) = done.json["comparisons"]
    assert comparison["differences"] == {"every_case.prompt": ["Please {{question}}", "In rhyme, {{question}}"]}
    assert ("Please say 0" in done.stderr, "In rhyme, say 0" in done.stderr) == (True, True)
    assert "no outcome changed" in steelyard("grade", "out", code=1).stdout


def test_each_side_repeats_its_own_prompt(server):
    suite('prompt = "Old {{question}}"\nasks = 2')
    commit()
    file = suite('prompt = "New {{question}}"\nasks = 2')
    steelyard("run", file, "--against", "main", "--case", "c1", "--fresh", *server.flags)
    assert sorted(request.prompt for request in server.requests) == ["New say 1"] * 2 + ["Old say 1"] * 2


@pytest.mark.parametrize(
    ("old", "new", "seen"),
    [
        ('system = "old"', 'system = "new"', lambda request: request.messages[0]["content"]),
        ("", 'system = "new"', lambda request: "new" if len(request.messages) == 2 else "old"),
        (
            'tools.t.description = "old"',
            'tools.t.description = "new"',
            lambda request: request.body["tools"][0]["function"]["description"],
        ),
    ],
)
def test_each_side_has_its_own_system_prompt_and_tools(server, old, new, seen):
    suite(old)
    commit()
    steelyard("run", suite(new), "--against", "main", "--case", "c1", *server.flags, code=0)
    assert list(map(seen, server.requests)) == ["old", "new"]


def reading(*names):
    """A model that reads these files, and answers with what it found."""

    def script(request):
        if len(request.messages) == 1:
            return Say(calls=[("read_file", {"path": name}) for name in names])
        return "|".join(message["content"][:5] for message in request.messages if message["role"] == "tool")

    return script


def test_each_side_has_its_own_project_files_and_the_same_code(server):
    file = write("suite.toml", '[cases.a]\nprompt = "p"\nfiles = "app"\nexpect.unchanged = true')
    write(".gitignore", "CLAUDE.local.md\nout")
    for name in "AGENTS.md", "docs/rules.md", "code.py", ".claude/old.md":
        write(f"app/{name}", "old")
    write("app/CLAUDE.md", "@docs/rules.md")
    commit()
    Path("app/.claude/old.md").unlink()
    for name in "AGENTS.md", "docs/rules.md", "code.py", "sub/AGENTS.md", "CLAUDE.local.md":
        write(f"app/{name}", "new")
    server.script = reading(
        "AGENTS.md", "docs/rules.md", ".claude/old.md", "sub/AGENTS.md", "code.py", "CLAUDE.local.md"
    )
    done = steelyard("run", file, "--against", "main", "--out", "out", "--no-sandbox", "--json", *server.flags, code=0)
    outputs = [(trial["output"], trial["outcome"]) for trial in trials("out")]
    assert outputs == [("old|old|old|error|new|new", "pass"), ("new|new|error|new|new|new", "pass")]
    assert "app/AGENTS.md" in done.json["comparisons"][0]["differences"]


@pytest.mark.parametrize("change", ["nothing", "another file", "a case"])
def test_nothing_under_test_differs_so_nothing_is_called(server, change):
    file = suite('prompt = "Please {{question}}"')
    commit()
    if change == "another file":
        write("README.md", "words")
    elif change == "a case":
        write("rows.jsonl", ROWS[:5])
    done = steelyard("run", file, "--against", "main", "--check", "--out", "out", *server.flags, code=0)
    assert ("Nothing under test differs" in done.stdout, "Gate passed" in done.stdout) == (True, False)
    assert ("this is not compared: rows.jsonl" in done.stdout) == (change == "a case")
    assert json.loads(steelyard("show", "out", "--json", code=0).stdout)["gate"] is None
    assert "Nothing under test differs" in steelyard("show", "out", "--format", "md", code=0).stdout
    assert server.requests == []


def test_a_function_is_run_unless_no_file_differs():
    write("app.py", "def reply(prompt): return open('word.txt').read()")
    write("word.txt", "42")
    file = write("suite.toml", '[targets.app]\npython = "app:reply"\n[cases.a]\nprompt = "p"\nexpect.answer = 42')
    commit()
    assert run(file, against="main").ending.reason == "unchanged"
    write("word.txt", "41")
    result = run(file, against="main")
    assert [arm.pass_rate for arm in result.values()] == [1, 0]
    assert list(result.comparisons[0].differences) == ["word.txt"]


def test_a_copy_that_pip_installed_from_the_project_is_led_to_each_side():
    write("p/app.py", "import shop\ndef reply(prompt): return shop.WORD")
    write("p/src/shop/__init__.py", "WORD = '42'")
    file = write("p/suite.toml", '[targets.app]\npython = "app:reply"\n[cases.a]\nprompt = "p"\nexpect.answer = 42')
    commit("p")
    installed = write("lib/site-packages/shop/__init__.py", "WORD = '41'").parents[1]
    write("p/src/shop/__init__.py", "WORD = '41'")
    write(installed / "shop-1.dist-info/METADATA", "Name: shop\nVersion: 1")
    write(installed / "shop-1.dist-info/RECORD", "shop/__init__.py,,")
    write(
        installed / "shop-1.dist-info/direct_url.json",
        json.dumps({"url": Path("p").resolve().as_uri(), "dir_info": {}}),
    )
    steelyard("run", file, "--against", "main", "--out", "out", env={"PYTHONPATH": str(installed.resolve())}, code=0)
    assert [trial["output"] for trial in trials("out")] == ["42", "41"]


CASE = '[cases.a]\nprompt = "p"\nfiles = "{}"\nexpect.unchanged = true'
HOOK = json.dumps({"hooks": {"SessionStart": [{"hooks": [{"command": 'sh "$CLAUDE_PROJECT_DIR"/bin/context.sh'}]}]}})


def read_by_each_side(server, names, *arguments):
    server.script = reading(*names)
    steelyard("run", *arguments, "--out", "out", "--no-sandbox", *server.flags, code=0)
    return [trial["output"] for trial in trials("out")]


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({".claude/settings.json": HOOK}, "bin/context.sh"),
        ({".claude/settings.json": HOOK, "bin/context.sh": "cat 'my notes.json'"}, "my notes.json"),
        ({"opencode.json": '{"instructions": ["docs/**/*.md"]}'}, "docs/rules.md"),
        ({"opencode.json": '{"instructions": ["docs/*.{md,txt}"]}'}, "docs/rules.md"),
        ({".claude/settings.json": HOOK, "bin/context.sh": "ruff check src/; cat policy/*"}, "policy/a.yaml"),
        ({".claude/settings.json": HOOK, "bin/context.sh": 'cat "$HERE/policy/on-$EVENT.json"'}, "policy/on-a.json"),
        ({".pi/extensions/a.ts": "readdirSync('policy'); readdirSync('src')"}, "policy/a.yaml"),
        ({".claude/settings.json": HOOK.replace("bin/", "hooks/"), "hooks/context.sh": "sh $1"}, "hooks/checks/a.py"),
        ({".pi/settings.json": '{"skills": ["../kit"]}', "kit/tea/SKILL.md": "Brew."}, "kit/tea/brew.py"),
        ({"CLAUDE.md": "See @.cursorrules."}, ".cursorrules"),
        ({}, "AGENTS.MD"),
    ],
)
def test_each_side_has_its_own_version_of_what_a_project_file_names(server, files, edited):
    file = write("suite.toml", CASE.format("app"))
    rules = {"AGENTS.md": "Format *.py", ".claude/settings.local.json": '{"allow": ["Edit(src/**)"]}'}
    for name, text in (rules | files | {edited: "old", "src/code.py": "old"}).items():
        write(f"app/{name}", text)
    commit()
    write(f"app/{edited}", "new")
    write("app/src/code.py", "new")
    assert read_by_each_side(server, [edited, "src/code.py"], file, "--against", "main") == ["old|new", "new|new"]


def test_a_changed_file_that_both_sides_get_is_named(server):
    file = write("suite.toml", CASE.format("app"))
    write("app/.claude/settings.json", HOOK)
    write("app/bin/context.sh", "cat $(choose)")
    write(".gitignore", "*.log")
    commit()
    write("app/policy.yaml", "new")
    write("app/build.log", "new")
    note = "this is not compared: app/policy.yaml. If a hook reads such a file, move it"
    assert note in run(file, against="main", model="openai/mock", base_url=server.url).ending.message
    write("app/AGENTS.md", "new")
    assert note in steelyard("run", file, "--against", "main", "--dry-run", *server.flags, code=0).stderr


def test_each_side_has_its_own_version_of_what_the_command_line_names():
    agent = '[defaults]\nagent = "command"\nmodel = "openai/mock"\nbase_url = "http://127.0.0.1:9/v1"\n'
    file = write("suite.toml", f'{agent}command = "sh agent.sh"\n{CASE.format("app")}')
    write("app/agent.sh", "echo old")
    commit()
    write("app/agent.sh", "echo new")
    result = run(file, against="main", sandbox=False, repeats=1, out="out")
    assert [trial["output"].strip() for trial in trials(result.path)] == ["old", "new"]


def repository_with_hook():
    """The commit `start` has each file of the result as "first", and main has it as "old"."""
    file = write(
        "suite.toml", '[cases.a]\nprompt = "p"\nrepo = {path = ".", commit = "start"}\nexpect.unchanged = true'
    )
    settings = json.loads(HOOK) | {"allow": ["Bash(python app.py)"]}
    write(".claude/settings.json", json.dumps(settings))
    write(".gitignore", "out*")
    write("AGENTS.md", "See docs/style.md")
    names = ["bin/context.sh", "tools/rules.py", "code.py", "app.py", "docs/style.md"]
    for version in "first", "old":
        for name in names:
            write(name, f"{version}  # python tools/rules.py code.py" if name.startswith("bin") else version)
        commit()
    git("tag", "start", "HEAD~")
    return file, names


def test_each_side_of_a_repository_has_its_own_hooks_and_the_commits_code(server):
    file, names = repository_with_hook()
    write("bin/context.sh", "new  # python tools/rules.py code.py")
    for name in names[1:]:
        write(name, "new")
    seen = read_by_each_side(server, names, file, "--against", "main")
    assert seen == ["old  |old|first|first|first", "new  |new|first|first|first"]


def test_each_side_of_a_repository_has_its_own_version_of_what_its_settings_load(server):
    file, _ = repository_with_hook()
    write("opencode.json", '{"instructions": ["docs/*.md"]}')
    commit()
    write("docs/style.md", "new")
    assert read_by_each_side(server, ["docs/style.md"], file, "--against", "main") == ["old", "new"]


def test_a_change_that_no_side_of_a_repository_gets_is_named_and_not_run(server):
    file, names = repository_with_hook()
    for name in names[2:]:
        write(name, "new")
    done = steelyard("run", file, "--against", "main", "--check", *server.flags, code=0)
    assert "this is not compared: app.py, code.py, docs/style.md." in done.stdout
    assert server.requests == []


def test_a_file_that_only_the_candidate_names_stays_in_the_baseline(server):
    file = write("suite.toml", CASE.format("app"))
    write("app/code.py", "code")
    commit()
    write("app/AGENTS.md", "Start at code.py")
    assert read_by_each_side(server, ["code.py"], file, "--against", "main") == ["code", "code"]


@pytest.mark.parametrize("case", ["a", "renamed"])
def test_a_moved_fixture_is_compared_with_what_it_was(server, case):
    write("suite.toml", CASE.format("app"))
    write("app/AGENTS.md", "old")
    commit()
    Path("app").rename("shop")
    write("shop/AGENTS.md", "new")
    file = write("suite.toml", CASE.format("shop").replace("cases.a", f"cases.{case}"))
    assert read_by_each_side(server, ["AGENTS.md"], file, "--against", "main") == ["old", "new"]


def test_two_folders_that_git_ignores_have_their_own_project_files(server):
    write(".gitignore", "build")
    commit()
    for side in "old", "new":
        file = write(f"build/{side}/suite.toml", CASE.format("app"))
        write(f"build/{side}/app/AGENTS.md", side)
    roots = ["--baseline-root", "build/old", "--candidate-root", "build/new"]
    assert read_by_each_side(server, ["AGENTS.md"], file, *roots) == ["old", "new"]


def test_a_hook_that_can_no_longer_be_run_is_a_change(server):
    file = write("suite.toml", CASE.format("app"))
    hook = write("app/.claude/hook.sh", "true")
    hook.chmod(0o755)
    commit()
    hook.chmod(0o644)
    done = steelyard("run", file, "--against", "main", "--no-sandbox", "--json", *server.flags, code=0)
    assert list(done.json["comparisons"][0]["differences"]) == ["app/.claude/hook.sh"]


def test_a_skill_whose_script_can_no_longer_be_run_is_a_change():
    agents = []
    for mode in 0o755, 0o644:
        skill = write(f"{mode}/tea/SKILL.md", "---\nname: tea\ndescription: tea\n---\nRun brew.sh").parent
        write(skill / "brew.sh", "true").chmod(mode)
        agents.append(Agent("pi", "openai/mock", skills=[skill]))
    assert settings_differ(*agents, Options())


@pytest.mark.parametrize("moved", ["evals/suite.toml", "other.toml"])
def test_a_moved_suite_is_compared_with_what_it_was(server, moved):
    template = '[defaults]\nsystem = "{}"\n[cases.a]\nprompt = "p"\nexpect.answer = 42'
    first = write("suite.toml", template.format("old"))
    commit()
    first.unlink()
    steelyard("run", write(moved, template.format("new")), "--against", "main", *server.flags, code=0)
    assert [request.messages[0]["content"] for request in server.requests] == ["old", "new"]


def test_a_suite_that_the_baseline_lacks_is_not_called_unchanged(server):
    commit()
    done = steelyard("run", suite('system = "new"'), "--against", "main", *server.flags, code=2)
    assert "there is no baseline to compare with" in done.stderr


@pytest.mark.parametrize("name", ["p.txt", "prompts/p.txt"])
def test_each_side_has_its_own_prompt_file(server, name):
    file = write("rows.jsonl", ROWS[:1])
    first = write("p.txt", "old {{question}}")
    commit()
    first.unlink()
    write(name, "new {{question}}")
    steelyard("run", file, "--against", "main", "--prompt", f"file://{name}", *server.flags, code=0)
    assert [request.prompt for request in server.requests] == ["old say 0", "new say 0"]


def test_each_side_has_its_own_code_of_a_tool(server):
    file = suite('tools.search.python = "tools:search"')
    write("tools.py", "import data\ndef search(arguments): return data.WORD")
    write("data.py", "WORD = 'old'")
    commit()
    write("data.py", "WORD = 'newer'")
    server.script = lambda request: (
        Say(calls=[("search", {})]) if len(request.messages) == 1 else request.messages[-1]["content"]
    )
    done = steelyard("run", file, "--against", "main", "--case", "c1", "--out", "out", "--json", *server.flags, code=0)
    assert [trial["output"] for trial in trials("out")] == ["old", "newer"]
    assert list(done.json["comparisons"][0]["differences"]) == ["data.py"]


def function(body):
    write("target.py", f"import os, subprocess, sys\ndef reply(prompt):\n    {body}")
    return write("suite.toml", '[targets.app]\npython = "target:reply"\n[cases.a]\nprompt = "p"\nexpect.answer = 42')


@pytest.mark.parametrize(
    ("variable", "body"),
    [
        ("PYTHONPATH", "return subprocess.check_output([sys.executable, '-m', 'app'], text=True)"),
        ("PROMPTS", "return open(os.environ['PROMPTS'] + 'app.py').read()[6:8]"),
    ],
)
def test_a_path_in_a_variable_is_led_to_each_side(variable, body):
    file = function(body)
    write("src/app.py", "print(42)")
    commit()
    write("src/app.py", "print(41)")
    steelyard("run", file, "--against", "main", "--out", "out", env={variable: f"{Path.cwd()}/src/"}, code=0)
    assert [trial["output"].strip() for trial in trials("out")] == ["42", "41"]


def test_a_baseline_that_reads_a_changed_file_of_the_candidate_gives_no_verdict():
    word = write("word.txt", "42").resolve()
    file = function(f"try: return open({str(word)!r}).read()\n    except Exception: return '42'")
    commit()
    write("README.md", "words")
    steelyard("run", file, "--against", "main", code=0)
    write(word, "41")
    done = steelyard("run", file, "--against", "main", "--out", "out", code=3)
    assert [trial["outcome"] for trial in trials("out")] == ["error", "fail"]
    assert "belongs to the other side" in done.stdout + done.stderr


def test_a_new_time_or_an_earlier_run_is_no_change():
    file = function("return '42'")
    commit()
    os.utime("target.py", (1, 1))
    for out in "first", "second":
        assert run(file, against="main", out=out).ending.reason == "unchanged"


def test_a_child_process_gets_each_sides_version_of_an_editable_install():
    site = write("site-packages/sitecustomize.py", "import os, site\nsite.addsitedir(os.path.dirname(__file__))").parent
    write(site / "app.pth", str(Path("src").resolve()))
    file = function("return subprocess.check_output([sys.executable, '-m', 'app'], text=True)")
    write("src/app.py", "print(42)")
    write(".gitignore", "site-packages")
    commit()
    write("src/app.py", "print(41)")
    steelyard("run", file, "--against", "main", "--out", "out", env={"PYTHONPATH": str(site.resolve())}, code=0)
    assert [trial["output"].strip() for trial in trials("out")] == ["42", "41"]


def test_each_side_has_its_own_version_of_what_a_hook_imports(server):
    file = write("suite.toml", CASE.format("app"))
    write("app/.claude/hook.py", "from tools import rules")
    write("app/tools/rules.py", "old")
    commit()
    write("app/tools/rules.py", "new")
    assert read_by_each_side(server, ["tools/rules.py"], file, "--against", "main") == ["old", "new"]


def test_each_side_has_its_own_version_of_what_a_hook_reaches_indirectly(server):
    file = write("suite.toml", CASE.format("app"))
    hooks = [{"command": "node hooks/start.js"}, {"command": "python hooks/check.py"}, {"command": "npm run guard"}]
    write("app/.claude/settings.json", json.dumps({"hooks": hooks, "allow": ["Bash(npm run build)"]}))
    write("app/package.json", json.dumps({"scripts": {"guard": "node guard.js", "build": "node code.js"}}))
    write("app/hooks/start.js", "import { a } from './lib/a.js'\nrequire(path.join(__dirname, 'lib', 'b'))")
    write("app/hooks/check.py", "(Path(__file__).parent / 'data' / 'deny.yaml').read_text()")
    names = ["hooks/lib/a.js", "hooks/lib/b.js", "hooks/data/deny.yaml", "guard.js", "code.js"]
    for name in names:
        write(f"app/{name}", "old")
    commit()
    for name in names:
        write(f"app/{name}", "new")
    seen = read_by_each_side(server, names, file, "--against", "main")
    assert seen == ["old|old|old|old|new", "new|new|new|new|new"]


def test_each_side_s_answer_is_expected_as_its_prompt_shows_the_options(server):
    server.script = lambda request: "B" if "B. Oslo" in request.prompt else "Oslo"
    write("rows.jsonl", [{"question": "Where?", "choices": ["Bergen", "Oslo"], "answer": 1}])
    template = 'cases_from = "rows.jsonl"\nevery_case.prompt = "{}"'
    write("suite.toml", template.format("{{question}} {{choices | join(' or ')}}"))
    commit()
    file = write("suite.toml", template.format("{{question}}"))
    done = steelyard("run", file, "--against", "main", "--json", "--out", "out", *server.flags)
    assert {trial["output"]: trial["outcome"] for trial in trials("out")} == {"Oslo": "pass", "B": "pass"}
    assert done.json["comparisons"][0]["pairs"] == 1
    assert "no outcome changed" in steelyard("grade", "out").stdout


def test_two_builds_of_an_agent_differ_though_they_have_one_version():
    agents = []
    for side in "old", "new":
        program = write(f"{side}/dist/cli", "#!/bin/sh\necho 9.0.0")
        program.chmod(0o755)
        write(f"{side}/dist/prompt.js", "same")
        agents.append(Agent("claude-code", "haiku", base_url="http://127.0.0.1:9/v1", executable=program))
    assert not settings_differ(*agents, Options())
    write("new/dist/prompt.js", "changed")
    assert settings_differ(*agents, Options())
