"""JSONL, CSV and TSV files, as people really save them."""

import csv
import json
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard import UsageError, run
from steelyard.interop.suites import read_suite

from support.cli import steelyard, write

CLEAN = [("a", "say 1, now", "pass"), ("b", "say é", "fail")]


async def first_number(prompt):
    return prompt.split()[1].strip(",")


def outcomes(path, target=first_number):
    trials = run(path, {"t": target}, artifact=False, isolate=False)["t"].trials
    return [(trial.case, trial.transcript[0].content, trial.outcome) for trial in trials]


SAVED = {
    "nested.jsonl": '{"id":"a","prompt":"say 1, now","expect":{"answer":1}}\n{"id":"b","prompt":"say é","answer":0}',
    "aliases.jsonl": '\ufeff# notes\r\n{"ID":"a","Input":"say 1, now","target":"1","source":{"x":"a:b"}}\r\n\r\n'
    '{"id":"b","question":"say \\u00e9","expected":0,"forbidden":[],"category":null}\r\n',
    "list.json": '[{"id":"a","prompt":"say 1, now","answer":1},\n {"id":"b","prompt":"say é","answer":0}]',
    "bbh.json": '{"canary": "x", "examples": [{"id":"a","input":"say 1, now","target":"1"},'
    '{"id":"b","input":"say é","target":"0"}]}',
    "clean.csv": 'id,prompt,answer\na,"say 1, now",1\nb,say é,0\n',
    "excel.csv": '\ufeffID, Prompt , Answer,\r\na, "say 1, now", 1,\r\n,,,\r\n\r\nb,say é,0,\r\n',
    "semicolons.csv": "sep=;\nid;prompt;answer\na;say 1, now;1\nb;say é;0",
    "title.CSV": 'Questions for March,,\n,,\nid,question,Expected Answer\na,"say 1, now",1\nb,say é,0\n',
    "pandas.csv": ',id,prompt,answer\n0,a,"say 1, now",1\n1,b,say é,0\n',
    "joined.csv": 'id,prompt,answer\ra,"say 1, now",1\rid,prompt,answer\rb,say é,0\r',
    "tabs.tsv": 'id\tprompt\tanswer\tnote\na\tsay 1, now\t1\t"quoted" word\nb\tsay é\t0\n',
    "lists.csv": 'id,prompt,required,max_output_chars\na,"say 1, now","[""1""]",5.0\nb,say é,0,\n',
}


@pytest.mark.parametrize("name", SAVED)
def test_every_saved_form_gives_the_clean_result(name):
    assert outcomes(write(name, SAVED[name])) == CLEAN


def test_white_space_is_kept_only_inside_quotes():
    rows = 'prompt,answer\n  say 1  ,1\n"    say 2\n"," 2 "\nsay 3\t,3\n "say ""4"" ",4\n'
    assert [prompt for _, prompt, _ in outcomes(write("c.csv", rows))] == ["say 1", "    say 2\n", "say 3", 'say "4" ']


def test_a_cell_may_list_several_answers():
    assert outcomes(write("c.csv", 'prompt,answer\nsay two,"[""2"", ""two""]"')) == [("1", "say two", "pass")]


def test_a_cell_sets_a_check_as_the_same_json_would():
    row = {"prompt": "say 1", "asks": 2, "expect.math": ["1", "2"], "expect.extract": {"pattern": "."}}
    row |= {"skill_used": ["tea", "coffee"], "skill_fires": False}
    with open("c.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [row, [value if isinstance(value, str) else json.dumps(value) for value in row.values()]]
        )
    from_sheet, from_json = (read_suite(Path(path)).cases[0].graders() for path in ("c.csv", write("c.jsonl", [row])))
    assert [grader.config for grader in from_sheet] == [grader.config for grader in from_json]


ROW = '{"prompt":"p","answer":1'
BAD = [
    (
        "c.jsonl",
        f'{ROW},"id":1}}\n\n{ROW},"id":"1"}}',
        'c.jsonl, line 3: duplicate id "1"; the first is at c.jsonl, line 1',
    ),
    ("c.jsonl", '{"id":"x","prompt":"p"}', 'c.jsonl, line 1: case "x" has nothing to check'),
    ("c.jsonl", '{"prompt":"p","vars":{"assert":[1]}}', "has nothing to check"),
    ("c.jsonl", ROW + ',"assert":[{"type":"cost"}]}', 'line 1: the checks in "assert"'),
    ("c.jsonl", f"{ROW}}}\n{ROW}", "c.jsonl, line 2: not valid JSON at column"),
    ("c.jsonl", ROW + ',"answer":2}', 'the key "answer" appears twice'),
    ("c.jsonl", ROW + ',"answer":"\\u003a"}', 'the key "answer" appears twice'),
    ("c.jsonl", ROW + ',"target":2}', "both give the answer"),
    ("c.jsonl", ROW + ',"forbiden":["x"]}', 'unknown column "forbiden". Did you mean "forbidden"?'),
    ("c.jsonl", '{"prompt":"p","expect":{"contians":"x"}}', 'line 1, expect: unknown key "contians"'),
    ("c.jsonl", '{"prompt":5,"answer":1}', "line 1, prompt: expected `str"),
    ("c.jsonl", '{"prompt":"\\ud83d","answer":1}', "half of a character"),
    ("c.jsonl", ROW + ',"x":' + "[" * 70 + "]" * 70 + "}", "limit of 64 levels"),
    ("c.jsonl", "[" * 200_000, "limit of 64 levels"),
    ("c.jsonl", "3", "expected an object"),
    ("c.jsonl", "\n", "c.jsonl: holds no cases"),
    ("c.csv", "prompt,answer\nok,1\ncafé,2".encode("cp1252"), "c.csv, line 3: not UTF-8 text"),
    ("c.csv", "prompt,answer\nok,1".encode("utf-16"), "not UTF-8 text"),
    ("c.csv", 'prompt,answer\nok,1\n"open,2\nmore,3\n', "c.csv, line 3: a quote is not closed"),
    ("c.csv", "prompt,answer\nsay 1, now,1\n", "c.csv, line 2: more cells than the header has"),
    ("c.csv", "prompt;answer\nhalf of 7;3,5\n", 'line 2: the answer "3,5" could be a decimal'),
    ("c.csv", "prompt,answer,Answer\n", 'two columns are named "answer"'),
    ("c.csv", "a,b\n1,2\n", "found no header row"),
    ("c.csv", "prompt,answer\n,1\n", 'c.csv, line 2: case "1" has no prompt'),
    ("c.csv", "prompt,contains\np,\"['a', 'b']\"\n", "line 2: contains: not valid JSON"),
    ("c.tsv", "prompt\tanswer\np\t0,125\n", 'the answer "0,125" could be a decimal'),
    ("c.csv", "prompt;max_chars\np;1.000\n", 'max_chars must be a whole number without separators, not "1.000"'),
    ("c.csv", "prompt,expected\np,icontains:x\n", "name its column __expected"),
    ("c.jsonl", '{"prompt":"p","required":NaN}', "takes no NaN"),
    ("c.jsonl", '{\n "prompt": "p"\n}', "spread over several lines"),
    ("c.ods", "", "a case file in .jsonl, .csv, .tsv"),
    ("c.xlsx", "", "not a readable .xlsx"),
    ("c.parquet", "text", "not a readable Parquet"),
    ("c.jsonl.gz", "text", "not a whole gzip"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=[row[2][-30:] for row in BAD])
def test_a_bad_file_is_refused_with_its_place_and_cause(name, content, message):
    with pytest.raises(UsageError) as refusal:
        outcomes(write(name, content))
    assert message in str(refusal.value)


def test_a_file_past_the_limit_is_refused_without_being_read():
    with open("big.jsonl", "wb") as file:
        file.truncate(500_000_001)
    assert (
        "big.jsonl: larger than the limit of 500 MB" in steelyard("run", "big.jsonl", "-m", "ollama/x", code=2).stderr
    )


TEXT = st.text(st.sampled_from("ab :{}[],;|\t\"'\n\\#é😀\u2028"), min_size=1).map(lambda text: f"x{text}y")


@given(st.lists(TEXT, min_size=1, max_size=4), st.sampled_from([",", ";", None]), st.booleans())
def test_any_text_comes_back_as_it_was_written(prompts, separator, windows):
    path, end = Path("c.csv" if separator else "c.jsonl"), "\r\n" if windows else "\n"
    rows = [{"prompt": prompt, "equals": prompt} for prompt in prompts]
    with path.open("w", encoding="utf-8-sig" if windows else "utf-8", newline="") as file:
        if separator:
            writer = csv.DictWriter(file, rows[0], delimiter=separator, lineterminator=end)
            writer.writeheader()
            writer.writerows(rows)
        else:
            file.writelines(json.dumps(row, ensure_ascii=windows) + end for row in rows)

    async def repeat(prompt):
        return prompt

    assert outcomes(path, repeat) == [(str(n), prompt, "pass") for n, prompt in enumerate(prompts, 1)]


@pytest.mark.parametrize(("name", "count"), [("wiki-query", 3), ("ds4-wiki-query", 4)])
def test_llm_wiki_s_case_files_load_unchanged(shared, name, count):
    with tarfile.open(shared / "data/llm-wiki.tar.gz") as archive:
        cases = write("c.jsonl", archive.extractfile(f"llm-wiki/benchmarks/cases/{name}.jsonl").read())
    rows = {row["prompt"]: row for row in map(json.loads, cases.read_text().splitlines())}
    suite = write("suite.toml", 'cases_from = "c.jsonl"\n[every_case]\nexpect.regex = "cited"')
    targets = {
        "right": lambda prompt: f"cited {rows[prompt]['required']}",
        "uncited": lambda prompt: str(rows[prompt]["required"]),
        "hedged": lambda prompt: f"cited {rows[prompt]['required']} {rows[prompt]['forbidden'][0]}",
    }
    assert [arm.summary.passed for arm in run(suite, targets, artifact=False).values()] == [count, 0, 0]
