"""Runs the suites of examples/datasets through the CLI, against a server that replays published outputs.

Usage: python benchmarks/data_sets.py FOLDER [SUITE...]

FOLDER holds the data as the suites name it, and `mmlu-pro.zip`: any model's file from eval_results/ in
TIGER-AI-Lab/MMLU-Pro. That has every row of the data set, which is served from here as the Hub would serve it.
"""

import collections
import gzip
import io
import json
import sys
import tempfile
import zipfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
from harness import STEELYARD, measure

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support import hub  # noqa: E402
from support.server import Say, Server  # noqa: E402

MMLU_COLUMNS = ("question_id", "question", "options", "answer", "answer_index", "cot_content", "category", "src")


class Replay:
    """Runs one example, in a folder that has links to the data."""

    def __init__(self, name, data, server):
        self.name = name
        self.data = data
        self.server = server

    def __call__(self, script, *flags):
        self.server.script = script
        with tempfile.TemporaryDirectory() as folder:
            for path in self.data.iterdir():
                Path(folder, path.name).symlink_to(path)
            suite = Path(folder, "suite.toml")
            suite.write_text((ROOT / f"examples/datasets/{self.name}.toml").read_text())
            command = [STEELYARD, "run", suite, *self.server.flags, "--json", "--fresh", "--no-stream", "-j", "4"]
            cost = measure([*command, *flags], folder, {"HF_ENDPOINT": self.server.root})
            trials = [json.loads(line) for file in Path(folder).rglob("trials.jsonl") for line in file.open()]
        self.server.requests.clear()
        return json.loads(cost.output)["targets"], trials

    def report(self, what, script, *flags):
        targets, trials = self(script, *flags)
        categories = {trial.get("category") for trial in trials} - {None}
        for name, target in targets.items():
            print(
                f"{self.name}, {what}, {name}: {target['passed']:,} of {target['trials']:,} pass, "
                f"{target['errors']} errors, {len(categories)} categories",
                flush=True,
            )
        return trials


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def mmlu_pro(replay):
    with zipfile.ZipFile(replay.data / "mmlu-pro.zip") as archive:
        rows = [row for row in json.loads(archive.read(archive.namelist()[0])) if isinstance(row, dict)]
    file = io.BytesIO()
    table = pyarrow.Table.from_pylist([{column: row[column] for column in MMLU_COLUMNS} for row in rows])
    pyarrow.parquet.write_table(table, file)
    hub.serve(replay.server, "TIGER-Lab/MMLU-Pro", {"data/test-00000-of-00001.parquet": file.getvalue()})
    by_question = collections.defaultdict(list)
    for row in rows:
        by_question[row["question"].strip()].append(row)

    def published(request):
        question, _, options = request.prompt.rpartition("\n\nA. ")
        row = max(by_question[question.strip()], key=lambda row: shown_in(row["options"], f"A. {options}"))
        by_question[question.strip()].remove(row)  # a question that is there twice has a reply for each
        return row.get("generated_text") or row.get("model_outputs") or " "

    def shown_in(options, text):
        return sum(
            f"{letter}. {option.strip()}\n" in text for letter, option in zip("ABCDEFGHIJ", options, strict=False)
        )

    replay.report("published replies", published)
    print(f"mmlu-pro, as published: {sum(row['pred'] == row['answer'] for row in rows):,} pass")


def bbh(replay):
    repository = replay.data / "BIG-Bench-Hard"
    replies = collections.defaultdict(list)
    for task in sorted(repository.glob("bbh/*.json")):
        examples = json.loads(task.read_text())["examples"]
        for style in "direct", "cot":
            folder = repository / f"code-davinci-002-outputs/code-davinci-002-{style}"
            outputs = json.loads((folder / f"{task.stem}_few_shot_template_0-255000.json").read_text())["outputs"]
            for example, output in zip(examples, outputs, strict=True):
                replies[style, example["input"]].append(output["prediction"])

    def published(request):
        question, _, instruction = request.prompt.rpartition("\n\n")
        return replies["cot" if "step by step" in instruction else "direct", question].pop()

    replay.report("published replies", published)


def humaneval(replay):
    rows = json_lines(gzip.decompress((replay.data / "human-eval/data/HumanEval.jsonl.gz").read_bytes()).decode())

    def completing(body):
        def script(request):
            row = next(row for row in rows if row["prompt"] in request.prompt)
            return f"```python\n{row['prompt']}{body(row)}```"

        return script

    replay.report("canonical solutions", completing(lambda row: row["canonical_solution"]))
    replay.report("stubs", completing(lambda row: "    pass\n"))


def bfcl(replay):
    answers = {}
    for name in "BFCL_v4_simple_python.json", "BFCL_v4_parallel.json":
        questions = json_lines((replay.data / "bfcl" / name).read_text())
        truths = json_lines((replay.data / "bfcl/possible_answer" / name).read_text())
        for row, truth in zip(questions, truths, strict=True):
            answers[row["question"][0][0]["content"], row["function"][0]["description"]] = truth["ground_truth"]

    def alternative(number):
        def script(request):
            calls = answers[request.prompt, request.body["tools"][0]["function"]["description"]]
            named = [pair for call in calls for pair in call.items()]
            return Say(calls=[(name.replace(".", "_"), chosen(arguments, number)) for name, arguments in named])

        return script

    listed = [
        values for calls in answers.values() for call in calls for one in call.values() for values in one.values()
    ]
    for number in range(max(map(len, listed))):
        replay.report(f"alternative {number + 1}", alternative(number))


def chosen(value, number):
    """BFCL's arguments with one alternative of each. An empty text stands for leaving the argument out."""
    if isinstance(value, list):
        return [chosen(item, number) for item in value]
    if not isinstance(value, dict):
        return value
    picks = {
        name: values[number % len(values)] if isinstance(values, list) else values
        for name, values in value.items()
        if values != []
    }
    return {name: chosen(pick, number) for name, pick in picks.items() if pick != ""}


def math_500(replay):
    rows = json_lines((replay.data / "prm800k/prm800k/math_splits/test.jsonl").read_text())
    solutions = {row["problem"]: row["solution"] for row in rows}
    replay.report("reference solutions", lambda request: solutions[request.prompt.rpartition("\n\n")[0]])


SUITES = {"mmlu-pro": mmlu_pro, "bbh": bbh, "humaneval": humaneval, "bfcl": bfcl, "math-500": math_500}


def main():
    data, *names = sys.argv[1:]
    server = Server()
    try:
        for name in names or SUITES:
            SUITES[name](Replay(name, Path(data).resolve(), server))
    finally:
        server.close()


if __name__ == "__main__":
    main()
