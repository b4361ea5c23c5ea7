"""Each guide's commands print what the guide shows. With REFRESH_GUIDES=1, the pages get the new output instead."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support import agents, guides, real
from support.cli import write
from support.git import commit
from support.server import Say

pytestmark = pytest.mark.real
REFRESH = bool(os.environ.get("REFRESH_GUIDES"))


@pytest.fixture(autouse=True)
def _checkout():
    shutil.copytree(guides.ROOT / "examples", "examples")
    shutil.copy(guides.ROOT / ".gitignore", ".")
    commit()


def follow(name, env, exit_code):
    """The commands of a guide: as the page shows them, and as they ran."""
    page = guides.FOLDER / name
    path = f"{Path(sys.executable).parent}:{real.AGENT_PATH}"
    ran, stderr = guides.run(guides.shown(page), env | {"PATH": path})
    assert "error:" not in stderr, stderr
    assert exit_codes(ran) == [exit_code], stderr
    if REFRESH:
        guides.rewrite(page, ran)
    shown = guides.shown(page)
    assert exit_codes(shown) == [exit_code]
    return shown, ran


def exit_codes(commands):
    return [int(command.output) for command in commands if command.line == "echo $?"]


def follow_on_real_models(name, exit_code):
    """The Hub's cache holds the installed weights, so that the pages' names for them work offline."""
    revision = "a" * 40
    for model in real.MODELS.glob("SmolLM2-*"):
        cached = Path.home() / f".cache/huggingface/hub/models--HuggingFaceTB--{model.name}"
        write(cached / "refs/main", revision)
        shutil.copytree(model, cached / "snapshots" / revision, copy_function=os.symlink)
    shown, ran = follow(name, {"HF_HUB_OFFLINE": "1", "RAYON_NUM_THREADS": "1"}, exit_code)
    assert guides.differences(shown, ran, guides.REAL_MODEL) == []
    return ran


def follow_on_a_script(name, server, script, exit_code):
    def with_usage(request):
        reply = script(request)
        reply.input = len(request.raw) // 4
        reply.output = len(f"{reply.text}{reply.calls}") // 4
        return reply

    server.script = with_usage
    addresses = {"ANTHROPIC_BASE_URL": server.url, "OPENAI_BASE_URL": server.url}
    keys = {"ANTHROPIC_API_KEY": agents.KEY, "OPENAI_API_KEY": agents.KEY}
    shown, ran = follow(name, addresses | keys, exit_code)
    assert guides.differences(shown, ran, guides.SCRIPTED_MODEL) == []


def test_comparing_prompts_which_is_the_demo():
    comparison, *_ = follow_on_real_models("prompts.md", exit_code=1)
    assert "</html>" in Path(".steelyard/demo.html").read_text()
    if REFRESH:
        readme = guides.ROOT / "README.md"
        before, fence, rest = readme.read_text().partition("```text\n")
        after = rest[rest.index("```") :]
        readme.write_text(before + fence + guides.opening(comparison.output) + after)


def test_choosing_a_model():
    follow_on_real_models("models.md", exit_code=1)


def write_an_entry(request):
    """Loads the skill, and does as it says."""
    sent = request.raw.decode()
    if "Reply with one line" not in sent:
        return agents.load_skill("claude-code", "changelog")(request)
    if "exported as CSV" in sent:
        return Say("Added: orders can be exported as CSV.")
    if "empty search" in sent:
        return Say("Fixed: an empty search no longer crashes.")
    label = "Breaking" if "`Breaking:`" in sent else "Fixed"
    return Say(f"{label}: the --legacy flag is gone.")


def test_gating_a_skill(server):
    follow_on_a_script("skills.md", server, write_an_entry, exit_code=1)


FIXES = {
    "Never discount below zero": "s/amount - voucher/max(amount - voucher, 0)/",
    "Ship free at exactly 5000 cents": "s/amount > 5000/amount >= 5000/",
    "Average an empty basket as 0": "s/len(prices)/max(len(prices), 1)/",
}


def fix_the_shop(request):
    """Makes the fix that the prompt asks for, whatever AGENTS.md says."""
    sent = request.raw.decode()
    if "function_call_output" in sent:
        return Say("Done.")
    (fix,) = [fix for prompt, fix in FIXES.items() if prompt in sent]
    return agents.calling(agents.shell("codex", f"sed -i {shlex.quote(fix)} shop.py"))


def test_testing_agents_md(server):
    follow_on_a_script("agents-md.md", server, fix_the_shop, exit_code=0)
