"""The embedded engine, on real weights."""

import contextlib
import time
from pathlib import Path

import pytest

from support import real
from support.cli import start, trials, write
from support.endpoints import WEATHER, asking, run

pytestmark = pytest.mark.real
FOLDER = f"local/{real.MODELS}/SmolLM2-135M-Instruct"
ONE_THREAD = {"RAYON_NUM_THREADS": "1"}
CAPITAL = """
[cases.capital]
prompt = "Reply in one short sentence. What is the capital of France?"
expect.contains = "Paris"
"""


@pytest.mark.parametrize(("model", "flags"), [(FOLDER, []), ("local/smol135.gguf", ["--no-stream"])])
def test_answers_and_faults_from_one_load(model, flags):
    for name in ("smol135.gguf", "SmolLM2-135M-Instruct/tokenizer.json", "SmolLM2-135M-Instruct/tokenizer_config.json"):
        Path(Path(name).name).symlink_to(real.MODELS / name)
    too_long = asking("word " * 9000).replace("cases.one", "cases.long")
    done = run(model, None, *flags, cases=CAPITAL + WEATHER + too_long, temperature=0, max_tokens=30, env=ONE_THREAD)
    trials = {trial["case"]: trial for trial in done.trials}
    assert (trials["capital"]["outcome"], trials["capital"]["stop"]) == ("pass", "finished")
    assert trials["capital"]["metrics"]["input_tokens"] > trials["capital"]["metrics"]["output_tokens"] > 2
    assert "cannot do tools" in trials["one"]["scores"][0]["reason"]
    assert trials["long"]["error"]["kind"] == "context"


def test_a_hub_name_with_a_tool_template_calls_tools():
    snapshot = write(f"hub/models--me--smol/snapshots/{'a' * 40}/chat_template.jinja", real.TOOL_TEMPLATE.read_text())
    write("hub/models--me--smol/refs/main", "a" * 40)
    for file in (real.MODELS / "SmolLM2-135M-Instruct").iterdir():
        snapshot.with_name(file.name).symlink_to(file)
    env = ONE_THREAD | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": "hub"}
    trial = run("local/me/smol", cases=WEATHER, temperature=0, max_tokens=48, max_turns=2, env=env, code=0).trial
    assert (trial["transcript"][1]["tool_calls"][0]["name"], len(trial["requests"])) == ("get_weather", 2)


@pytest.mark.parametrize("path", ["./absent", "absent", "models/absent.gguf", "/absent/model"])
def test_a_path_that_is_not_there_is_refused(path):
    assert "no such file or folder" in run(f"local/{path}", code=2).stderr


def test_a_file_that_is_no_model_stops_the_run():
    write("broken.gguf", "not a model")
    done = run("local/broken.gguf", None, "--repeats", 9, code=3)
    assert "cannot load broken.gguf" in done.stderr
    assert len(done.trials) == 1


def _parents():
    """The parent of each process that is alive."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent, *_ = path.read_text().rpartition(") ")[2].split()
            found |= {} if state == "Z" else {int(path.parent.name): int(parent)}
    return found


def _descendants(pid):
    children = [child for child, parent in _parents().items() if parent == pid]
    return children + [n for child in children for n in _descendants(child)]


def _until(condition):
    deadline = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_targets_on_one_model_share_one_engine():
    targets = "".join(
        f'[targets.{name}]\nmodel = "{FOLDER}"\nsystem = "You are {name}."\ntemperature = 0\nmax_tokens = 12\n'
        for name in ("Ada", "Bob")
    )
    suite = write("suite.toml", targets + CAPITAL)
    most = 0
    with start("run", suite, "--repeats", 2, "--jobs", 2, "--out", "out", env=ONE_THREAD) as process:
        while process.poll() is None:
            most = max(most, list(_parents().values()).count(process.pid))
            time.sleep(0.1)
    assert most == 1
    assert [trial["outcome"] for trial in trials("out")] == ["pass"] * 4


def test_the_engine_does_not_outlive_a_killed_steelyard():
    cases = write("cases.jsonl", [{"id": "slow", "prompt": "word " * 7000, "answer": 1}])
    with start("run", cases, "-m", FOLDER, "--no-stream", env=ONE_THREAD) as process:
        try:
            _until(lambda: len(_descendants(process.pid)) >= 2)
            time.sleep(3)
            engine = _descendants(process.pid)
            assert engine
        finally:
            process.kill()
    _until(lambda: _parents().keys().isdisjoint(engine))


def test_request_fields_take_effect_or_are_refused():
    extra = {"request.stop": " France", "request.top_p": 0.5}
    trial = run(FOLDER, cases=CAPITAL, temperature=0, max_tokens=30, env=ONE_THREAD, code=0, **extra).trial
    assert (trial["stop"], trial["output"].strip()) == ("finished", "The capital of")
    assert '"seed"' in run(FOLDER, code=2, **{"request.seed": 1}).stderr
