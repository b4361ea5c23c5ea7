"""A folder of skills: a run for each, and one exit code."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from steelyard import Model, UsageError, run, run_async
from steelyard.providers.prices import Price

from support import agents
from support.cli import steelyard, write
from support.git import commit

YES = '{"reason": "fine", "pass": true}'
PLAN = ["--agent", "pi", "-m", "openai/m", "--judge", "openai/j", "--dry-run", "--json"]


def skill(name, home="skills", evals_home=None, **more):
    agents.skill(f"{home}/{name}", name=name)
    evals = [{"id": f"{name}-1", "prompt": f"Brew {name}", "assertions": ["Is hot"], **more}]
    return write(f"{evals_home or home}/{name}/evals/evals.json", json.dumps({"evals": evals}))


def plan(*words, code=0):
    path = os.pathsep.join([agents.install("1.11.0")["PATH"], os.environ["PATH"]])
    return steelyard("run", *words, *PLAN, env={"PATH": path, "OPENAI_API_KEY": agents.KEY}, code=code)


def test_each_skill_gets_a_verdict_and_a_broken_one_holds_up_no_other(server):
    server.script = lambda request: json.dumps({"reason": "", "pass": "coffee" not in request.prompt})
    for name in "coffee", "tea":
        skill(name)
    skill("cocoa", files=["gone.csv"])
    skill("fixture", home="skills/tea/evals/mock-skills")
    agents.skill("skills/water", name="water")
    flags = {"judge": Model("openai/j", server.url), "out": "o", "gate": {"pass_rate": {"min_pct": 100}}}
    done = run("skills", str.upper, **flags)
    assert {name: result.gate for name, result in done.items()} == {"coffee": "fail", "tea": "pass"}
    assert "gone.csv" in done.not_run["cocoa"]
    assert (done.gate, done.exit_code, done.spent["requests"]) == ("fail", 1, 2)
    assert done["tea"].path == Path("o/tea")
    assert "Without evals: water." in done.render()
    assert json.loads(done.render("json"))["skills"]["cocoa"]["exit_code"] == 2

    skill("cocoa")
    resumed = asyncio.run(run_async("skills", str.upper, resume=True, **flags))
    assert (list(resumed), len(server.requests)) == (["cocoa", "coffee", "tea"], 3)
    assert list(run("skills", str.upper, case="t*", judge=flags["judge"])) == ["tea"]
    with pytest.raises(UsageError, match='fits "milk"'):
        run("skills", str.upper, case="milk")
    with pytest.raises(UsageError, match="judge"):
        run("skills", str.upper, case="t*")


def test_max_cost_is_for_the_whole_folder(server):
    server.script = lambda request: YES
    for name in "a", "b", "c":
        skill(name)
    model = Model("openai/m", server.url, price=Price(input=1e6, output=0))
    judge = Model("openai/j", server.url, price=Price(input=0, output=0))
    each = run("skills/a", model, judge=judge).spent["cost_usd"]
    done = run("skills", model, judge=judge, max_cost=each * 1.5)
    assert list(done) == ["a"]
    assert "--max-cost" in done.not_run["c"]
    assert done.exit_code == 3


def test_changed_keeps_the_skills_that_differ():
    for name in "coffee", "tea":
        skill(name)
    skill("mate", evals_home="skills-test")
    write(".gitignore", "bin\n")
    commit()
    nothing = steelyard("run", "skills", "--changed", "--against", "main", code=0)
    assert "No skill with evals has changed" in nothing.stdout
    assert "--against" in steelyard("run", "skills", "--changed", code=2).stderr

    agents.skill("skills/mate", "Use a gourd.", "mate")
    skill("cocoa")
    planned = plan("skills", "--changed", "--against", "main").json
    assert {name: one["trials"] for name, one in planned["skills"].items()} == {"cocoa": 2, "mate": 2}
    assert planned["unchanged"] == ["coffee", "tea"]


def test_skill_names_what_a_file_is_about():
    agents.skill("elsewhere/green")
    file = skill("green").rename("tea.evals.json")
    targets = plan(file, "--skill", "elsewhere/green").json["targets"]
    assert [list(target.get("skills", ())) for target in targets.values()] == [[], ["tea"]]
    skill("mate")
    with pytest.raises(UsageError, match="--skill would have no effect"):
        run("skills", skill="elsewhere")
    with pytest.raises(UsageError, match="--skill is for an evals or trigger file"):
        run(write("suite.toml", ""), skill="elsewhere/green")


def test_a_fixture_root_is_searched_but_cannot_lead_to_the_users_files(server):
    server.script = lambda request: YES
    write("skills/tea/made/shop/app.py", "")
    file = skill("tea", fixture="shop", files=["made/shop"])
    evals = json.loads(file.read_text())

    def listing(prompt, workspace):
        return " ".join(path.name for path in workspace.iterdir())

    write(file, json.dumps(evals | {"fixture_root": "made"}))
    done = run(file, listing, judge=Model("openai/j", server.url), sandbox=False)
    assert done["listing"].trials[0].output == "app.py"
    write(file, json.dumps(evals | {"fixture_root": "/etc"}))
    with pytest.raises(UsageError, match="must lie in the repository"):
        run(file, listing)


def test_a_failed_gates_line_gives_its_reason(server):
    server.script = lambda request: json.dumps({"reason": "", "pass": "BREW" in request.prompt})
    agents.skill("skills/tea")
    targets = "".join(f'targets.{name}.python = "ways.py:{name}"\n' for name in ("upper", "lower"))
    write("skills/tea/ways.py", "def upper(prompt): return prompt.upper()\ndef lower(prompt): return prompt.lower()\n")
    write("skills/tea/suite.toml", targets + 'cases.a = { prompt = "Brew", expect.rubric = "Is loud" }')
    done = run("skills", check=True, judge=Model("openai/j", server.url))
    assert "tea   Gate failed. 1 case broke: a" in done.render()


def test_a_folders_runs_share_the_chance_of_a_false_alarm():
    def pairs_to_fail(name):
        agents.skill(f"skills/{name}", name=name)
        ways = "def upper(prompt): return prompt.upper()\ndef lower(prompt): return prompt.lower()\n"
        targets = "".join(f'targets.{way}.python = "ways.py:{way}"\n' for way in ("upper", "lower"))
        write(f"skills/{name}/ways.py", ways)
        write(f"skills/{name}/suite.toml", targets + 'cases.a = { prompt = "Brew", expect.regex = "(?-i:BREW)" }')
        done = run("skills", check=True, fresh=True)
        assert {result.gate for result in done.values()} == {"fail"}
        return len(done[name]["lower"].by_pair)

    alone, _, _, among_four = map(pairs_to_fail, ["tea", "mate", "coffee", "cocoa"])
    assert among_four > alone


def test_changed_follows_the_files_that_a_skills_suite_names(server):
    for name, file in ("coffee", "own.md"), ("mate", "link.md"), ("tea", "../../shared.md"):
        agents.skill(f"skills/{name}", name=name)
        write(f"skills/{name}/own.md", "Own.")
        case = "cases.one = { prompt = 'Brew', expect.answer = 42 }"
        write(f"skills/{name}/suite.toml", f"defaults.system_files = ['{file}']\n{case}")
    Path("skills/mate/link.md").symlink_to("../../shared.md")
    write("shared.md", "Old.")
    commit()
    write("shared.md", "New.")
    assert list(run("skills", changed=True, against="main", model="openai/m", base_url=server.url)) == ["mate", "tea"]
    assert sorted(request.messages[0]["content"] for request in server.requests) == ["New.", "New.", "Old.", "Old."]


def test_a_refused_suite_is_named_in_place_of_the_folders_verdict(server):
    server.script = lambda _: json.dumps({"reason": "", "pass": True})
    skill("tea")
    skill("cocoa", files=["gone.csv"])
    done = run("skills", str.upper, judge=Model("openai/j", server.url), gate={"pass_rate": {"min_pct": 100}})
    assert (done["tea"].gate, done.exit_code) == ("pass", 2)
    assert done.render().endswith("No verdict for the folder: cocoa could not be run.")
