"""Every column of a case file is used, refused by name, or listed as unused."""

import json
import re
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard import UsageError, run

from support.cli import steelyard, write
from support.pictures import red_square

LOOSE = "[every_case]\nexpect.max_chars = 200\n"


def suite(rows, rest="", name="rows.csv"):
    """A suite on one case file: a text for CSV, or a list for JSONL."""
    file = write("rows.jsonl" if isinstance(rows, list) else name, rows)
    return write("suite.toml", f'cases_from = "{file}"\n{rest}')


def replying(path, reply):
    """The prompt and outcome of each case, for a target with one reply."""
    trials = run(path, {"t": lambda prompt: reply}, artifact=False)["t"].trials
    return [(trial.transcript[0].content, trial.outcome) for trial in trials]


def outcomes(path, reply):
    return [outcome for _, outcome in replying(path, reply)]


def refusal(path, **keywords):
    with pytest.raises(UsageError) as raised:
        run(path, model="ollama/m", dry_run=True, **keywords)
    return str(raised.value)


def unused(path, *flags):
    lines = steelyard("run", path, "-m", "ollama/m", "--dry-run", *flags, code=0).stdout.splitlines()
    return [line.partition(": ")[2].rstrip(".") for line in lines if line.startswith("Columns that nothing uses")]


@pytest.mark.parametrize(
    "column", ["ground_truth", "Ground Truth", "gold", "correctAnswer", "expected_output", "ideal"]
)
def test_a_column_named_as_the_answer_is_the_answer(column):
    assert outcomes(suite(f"question,{column}\nOne?,1\nTwo?,2\n", LOOSE), "2") == ["fail", "pass"]


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ({"ground_truth": "It is the largest city of Norway."}, "ground_truth"),
        ({"ground_truth": "Oslo", "contains": "city"}, "ground_truth"),
        ({"Best Answer": "Oslo", "Correct Answers": "Oslo; Christiania"}, "Best Answer"),
        ({"answers": {"text": ["Oslo"]}}, "answers"),
        ({"label": "Oslo"}, "label"),
        ({"output": "Oslo", "forbidden": "sorry"}, "output"),
        ({"solution": "Oslo"}, "solution"),
        ({"expected_keywords": ["Oslo"]}, "expected_keywords"),
    ],
)
def test_any_other_answer_is_refused_by_name(row, column):
    assert f'the column "{column}" seems to hold the answer' in refusal(suite([{"question": "Where?", **row}], LOOSE))


def test_each_way_out_of_that_refusal_works():
    rows = "uid,question,label\nq7,Where?,Oslo\n"
    assert outcomes(suite(rows, 'columns.answer = "label"\n' + LOOSE), "Bergen") == ["fail"]
    assert outcomes(suite(rows, LOOSE + 'expect.contains = "{{label}}"'), "Bergen") == ["fail"]
    assert outcomes(suite(rows, 'columns.ignore = ["label"]\n' + LOOSE), "Bergen") == ["pass"]


def test_a_python_grader_excuses_only_the_columns_that_it_names():
    write("reads.py", "def grade(evidence):\n    return evidence.row['ground_truth'] in evidence.output\n")
    write("blind.py", "def grade(evidence):\n    return True\n")
    rows = "question,ground_truth,note\nWhere?,It is the largest city.,x\n"
    path = suite(rows, '[every_case]\nexpect.python = "reads:grade"')
    assert outcomes(path, "Oslo. It is the largest city.") == ["pass"]
    assert unused(path) == ["note"]
    assert '"ground_truth"' in refusal(suite(rows, '[every_case]\nexpect.python = "blind:grade"'))


@pytest.mark.parametrize(
    ("rows", "place"),
    [
        ("question,answer\nOne?,1\nTwo?,\n", 'line 3: "answer"'),
        ('question,expected,max_chars\nOne?," ",5\nTwo?,2,5\n', 'line 2: "expected"'),
        ("question,ground_truth\nOne?,1\nTwo?\n", 'line 3: "ground_truth"'),
        ("question,required\nOne?,1\nTwo?,\n", 'line 3: "required"'),
        ([{"question": "One?", "answer": None}], 'line 1: "answer"'),
        ([{"question": "One?"}, {"question": "Two?", "answer": 2}], 'line 1: "answer"'),
        ([{"question": "One?", "expect": {"answer": 1}}, {"question": "Two?"}], 'line 2: "expect"'),
    ],
)
def test_a_row_without_its_answer_is_refused(rows, place):
    assert f"{place} is empty" in refusal(suite(rows, LOOSE))


def test_a_row_may_have_another_check_in_place_of_its_answer():
    rows = "id,question,answer,contains\na,One?,1,\nb,Two?,,two\nc,Three?,,\n"
    assert outcomes(suite(rows, LOOSE + '[cases.c]\nexpect.regex = "^t"'), "two") == ["fail", "pass", "pass"]


@pytest.mark.parametrize("column", ["context", "instruction", "Body", "passage", "retrievedContexts", "sentence2"])
def test_a_part_of_the_question_is_refused_until_it_is_sent(column):
    rows = [{"question": "Where?", column: "In Oslo.", "answer": "Oslo"}]
    for rest in "", '[every_case]\nprompt = "Say: {{question}}"':
        assert f'the column "{column}" seems to be part of the question' in refusal(suite(rows, rest))
    sent = suite(rows, f'[every_case]\nprompt = "{{{{{column}}}}} {{{{question}}}}"')
    assert replying(sent, "Oslo") == [("In Oslo. Where?", "pass")]
    assert replying(suite(rows, f'columns.ignore = "{column}"'), "Oslo") == [("Where?", "pass")]


@pytest.mark.parametrize("rest", ['columns.prompt = "instruction"', 'every_case.prompt = "{{instruction}}"'])
def test_a_prompt_column_that_lost_its_place_is_refused(rest):
    rows = [{"instruction": "Count.", "input": "", "answer": 0}, {"instruction": "Count:", "input": "a b", "answer": 2}]
    assert 'line 2: the column "input"' in refusal(suite(rows, rest))


@pytest.mark.parametrize("more", [{"audio": "a.wav"}, {"image_url": "a.png"}])
def test_media_that_would_not_be_sent_are_refused_by_name(more):
    assert f'the column "{min(more)}"' in refusal(write("c.jsonl", [{"question": "What?", "answer": 1, **more}]))
    assert min(more) in refusal(write("c.jsonl", [{"answer": 1, **more}]))


LETTERED = "Where?\n\nA. Bergen\nB. Oslo\nC. Bodø\n\nAnswer with the letter of the right option."
CITIES = ["Bergen", "Oslo", "Bodø"]
BLOOD = {"question": "Which blood group?", "choices": ["O", "A", "B"]}
BY_TEXT = {"question": "Where?", "choices": CITIES, "answer": "Oslo"}


@pytest.mark.parametrize(
    "rows",
    [
        [{"question": "Where?", "choices": CITIES, "answer": 1}],
        [{"question": "Where?", "choices": CITIES, "expect": {"answer": "(b)"}}],
        [{"question": "Where?", "choices": CITIES, "answer": "Oslo"}],
        [{"question": "Where?", "choices": CITIES, "label": "1"}],
        [{"question_id": 7, "question": "Where?", "options": CITIES, "answer": "B", "answer_index": 1}],
        [{"question": "Where?", "options": ["A)Bergen", "B)Oslo", "C)Bodø"], "correct": "B"}],
        [{"question": "Where?", "options": dict(zip("ABC", CITIES, strict=True)), "answer": "B"}],
        [{"question": "Where?", "choices": {"text": CITIES, "label": ["1", "2", "3"]}, "answerKey": "2"}],
        [{"question": {"stem": "Where?", "choices": CITIES}, "answerKey": "B"}],
        [{"question": "Where?", "choices": CITIES, "answer": ["B"]}],
        "question,answer_a,answer_b,answer_c,answer\nWhere?,Bergen,Oslo,Bodø,B\n",
        "Question,A,B,C,D,Answer\nWhere?,Bergen,Oslo,Bodø,,B\n",
        "question,Option A,Option B,Option C,answer\nWhere?,Bergen,Oslo,Bodø,1\n",
        f'question,choices,answer\nWhere?,"{CITIES}",1\n',
    ],
)
def test_options_are_sent_with_letters(rows):
    path = suite(rows)
    assert replying(path, "B") + replying(path, "A") == [(LETTERED, "pass"), (LETTERED, "fail")]


def test_among_answers_in_letters_a_letter_is_no_option_s_text():
    assert outcomes(suite([BLOOD | {"answer": "A"}, BY_TEXT | {"answer": "B"}]), "A") == ["pass", "fail"]


@settings(max_examples=10)
@given(st.lists(st.integers(0, 30).map(str), min_size=2, max_size=26, unique=True), st.data())
def test_a_number_is_an_index_even_among_numbers(options, data):
    index = data.draw(st.integers(0, len(options) - 1))
    letter = string.ascii_uppercase[index]
    [(prompt, outcome)] = replying(suite([{"question": "Which?", "choices": options, "answer": index}]), letter)
    assert outcome == "pass"
    assert f"\n{letter}. {options[index]}\n" in prompt


@pytest.mark.parametrize(
    ("template", "prompt", "reply"),
    [
        ("{{question}}\\n{{choices}}", "Where?\nA. Bergen\nB. Oslo\nC. Bodø", "B"),
        ("{{question}} {{choices | join('/')}}", "Where? Bergen/Oslo/Bodø", "Oslo"),
        (
            "{{question}}{% for c in choices %} {{loop.index0}}) {{c}}{% endfor %}",
            "Where? 0) Bergen 1) Oslo 2) Bodø",
            "1",
        ),
        ("{{question}}", LETTERED, "B"),
    ],
)
def test_a_template_may_lay_out_the_options(template, prompt, reply):
    path = suite([{"question": "Where?", "choices": CITIES, "answer": 1}], f'every_case.prompt = "{template}"')
    assert replying(path, reply) == [(prompt, "pass")]


@pytest.mark.parametrize(
    ("rows", "rest", "message"),
    [
        ([{"question": "?", "choices": CITIES, "answer": 3}], "", 'choices: the answer "3" is none of the 3 options'),
        ([{"question": "?", "choices": CITIES, "answer": ["A", "B"]}], "", "lists several options"),
        ("question,eins,zwei,answer\nWo?,x,y,A\nWer?,p,q,B\n", "", "a letter that the prompt does not offer"),
        ("question,tweet,answer\nIs the tweet rude?,Go,yes\nIs this tweet kind?,Hi,no\n", "", "prompts speak of it"),
        ("question,satz,contains\nTranslate.,a b,x\nTranslate.,c d,y\nTranslate.,e f,z\n", "", "share their prompt"),
        ("question,A,B,C,answer\n?,1,2,3,2\n", "", "the index of one option and the text of another"),
        ([{"question": "?", "choices": [1, 2, 3], "answer": 2}], "", "the index of one option and the text of another"),
        ([BLOOD | {"answer": "A"}, BY_TEXT], "", 'line 1: the answer "A" is the text of one option'),
        (
            [BY_TEXT, {"question": "?", "choices": ["1", "2", "3"], "answer": 1}],
            "",
            'line 2: the answer "1" is the text',
        ),
        ("question,A,B,C,answer\n?,x,,z,A\n", "", '"A", "B", "C": the options must be'),
        ("question,choices,answer\n?,['x' 'y'],0\n", "", '"choices": the options must be'),
        ([{"steps": ["?"], "choices": CITIES, "answer": 1}], "", "this row has steps"),
        ([{"question": "?", "choices": CITIES, "n": 1}], 'every_case.expect.answer = "{{n}}"', "columns.answer"),
        ("question,answer\n?,1\n", 'columns.id = "uid"', 'columns: unknown column "uid"'),
        ("question,answer\n?,1\n", 'columns.ignore = ["contxt"]', 'columns: unknown column "contxt"'),
        ("question,answer\n?,1\n", 'columns.anser = "answer"', 'Did you mean "answer"?'),
        ("question,answer\n?,1\n", 'columns = {id = "answer", ignore = "answer"}', "both mapped and ignored"),
        ("question,answer,must_contain\n?,1,x\n", "", 'the checks in "must_contain"'),
        ("question,contains,contains2\n?,x,y\n", "", 'the checks in "contains2"'),
        ([{"question": {"stem": "?", "choices": []}, "answer": 1}], "", '"question" holds an object (stem, choices)'),
        ("problem,answer\n?,1\n", "", 'the first is "problem,answer"'),
        ([{"problem": "?", "answer": 1}], "", "none of the columns (problem, answer) is the prompt"),
    ],
)
def test_columns_that_cannot_be_followed_are_refused(rows, rest, message):
    assert message in refusal(suite(rows, rest))


@pytest.mark.parametrize(
    ("rows", "column"),
    [
        ("uid,question,year,answer\na,Who won?,1998,France\nb,Who won?,2002,Brazil\n", "year"),
        ("question,source,land,equals\nCapital?,x,Norway,Oslo\nCapital?,y,Peru,Lima\n", "land"),
        ("question,wort,contains\nÜbersetze.,Hund,dog\nÜbersetze.,Katze,cat\n", "wort"),
        ("question,language,contains\nSay hello in this language.,French,bonjour\n", "language"),
        ("question,target_language,answer\nPut cat into the given language.,French,chat\n", "target_language"),
        ("question,name,answer\nHow long is {name}?,Ada,3\nHow does <name> end?,Bob,b\n", "name"),
        ("question,wert,answer\nConvert this to Celsius.,212,100\nDouble the following:,4,8\n", "wert"),
        ("question,fact,answer\nHow old is Bob?,Bob is 42,42\nWhere is Ada?,Ada left for Oslo,Oslo\n", "fact"),
        ("ask,land,__expected\nCapital?,Norway,Oslo\nCapital?,Peru,Lima\n", "land"),
    ],
)
def test_a_short_part_of_the_question_is_refused_under_any_name(rows, column):
    template = 'every_case.prompt = "{{ask}}"' if "__expected" in rows else ""
    assert f'the column "{column}" seems to be part of the question' in refusal(suite(rows, template))


@pytest.mark.parametrize(
    "rows",
    [
        "question,language,answer\nWhat is 1 + 1?,en,2\nWas ist 2 + 2?,de,4\n",
        "question,task,answer\nSolve this task: 1 + 1,sum,2\nSolve this task: 2 * 3,product,6\n",
        "question,city,answer\nIs this city Oslo in Norway?,Oslo,yes\nIs Lima this city in Chile?,Lima,no\n",
        "question,note,contains\nDescribe Oslo.,place,Norway\nDescribe Oslo.,water,fjord\n",
        "question,sample,contains\nTell a joke.,1,?\nTell a joke.,2,?\nTell a joke.,3,?\n",
        "question,reviewer,answer\nWhat is 1 + 1?,kim,2\nWhich of these is odd: 2 or 3?,lee,3\n",
    ],
)
def test_a_short_note_is_only_listed(rows):
    assert run(suite(rows), {"t": lambda prompt: "2"}, artifact=False)["t"].summary.errors == 0


def test_columns_maps_names_and_takes_the_place_of_the_usual_ones():
    rows = "Title\nUID,Problem,subject,target,Label\nq7,Where?,maps,French,Oslo\n"
    path = suite(rows, 'columns = { id = "uid", prompt = "problem", category = "subject", answer = "label" }')
    [trial] = run(path, {"t": lambda prompt: "Oslo"}, artifact=False)["t"].trials
    assert (trial.case, trial.category, trial.outcome) == ("q7", "maps", "pass")
    assert unused(path) == ["target"]


def test_the_unused_columns_are_listed_exactly():
    rows = "question_id,test,Topic,question,answer,tone,banned,empty,claude_command_prompt\n1,t,x,?,1,dry,no,,/ask\n"
    every = 'prompt = "{{topic}} {{question}}"\nsystem = "Be {{tone}}."\nexpect.not_contains = "{{banned}}"'
    assert unused(suite(rows, f"[every_case]\n{every}")) == ["question_id, test, empty, claude_command_prompt"]
    mixed = [{"prompt": "?", "answer": 1}, {"prompt": "?", "answer": 1, "solution": "Count.", "source": None}]
    assert unused(write("c.jsonl", mixed)) == ["solution, source"]


def test_other_tools_unused_columns_are_listed_too():
    tests = write(
        "t.csv", "topic,tone,word,__description,__metadata:id,__expected\nrain,dry,wet,d,a,contains:{{word}}\n"
    )
    assert unused(tests, "--prompt", "About {{topic}}") == ["tone, __description"]
    evals = {
        "skill_name": "s",
        "owner": "x",
        "evals": [{"prompt": "p", "assertions": ["a"], "tags": [], "tone": "dry"}],
    }
    path = suite(json.dumps(evals), 'judge = "ollama/j"\nevery_case.system = "{{tone}}"', "evals.json")
    assert unused(path) == ["owner, tags"]


def test_other_tools_rows_keep_their_question_and_answer():
    tests = write("t.csv", "question,context,__expected\nWhere?,In Oslo.,Oslo\n")
    assert 'the column "context"' in refusal(tests, prompt="{{question}}")
    assert "line 3: __expected is empty" in refusal(suite("q,__expected\nOne?,1\nTwo?,\n", LOOSE))
    evals = {"evals": [{"prompt": "Where?", "context": "In Oslo.", "assertions": ["a"]}]}
    assert 'the column "context"' in refusal(write("evals.json", json.dumps(evals)))


@pytest.mark.parametrize("template", ["{{question}}", "{{question.stem}}", "{{prompt}}"])
def test_options_inside_a_question_are_sent_under_a_template(template):
    rows = [{"question": {"stem": "Where?", "choices": CITIES}, "answerKey": "B"}]
    assert replying(suite(rows, f'every_case.prompt = "{template}"'), "B") == [(LETTERED, "pass")]


def test_a_right_answer_is_mixed_with_its_distractors():
    header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2\n"
    path = suite(header + "".join(f"Say {n}.,{n},{n + 1},{n + 2}\n" for n in range(30)))
    results = replying(path, "A")
    for prompt, outcome in results:
        number = prompt.split()[1].rstrip(".")
        assert (f"\nA. {number}\n" in prompt) == (outcome == "pass")
        assert "\nC. " in prompt
    assert 4 < [outcome for _, outcome in results].count("pass") < 18


def test_several_right_options_are_checked_as_the_suite_says():
    rows = [{"question": "Which?", "choices": CITIES, "answer": ["A", "C"]}]
    ignore = 'columns.ignore = ["answer"]\n'
    any_one = suite(rows, ignore + 'every_case.expect.answer = "{{answer}}"')
    assert outcomes(any_one, "C") + outcomes(any_one, "B") == ["pass", "fail"]
    all_of_them = suite(rows, ignore + 'every_case.expect.answer = "{{answer | join}}"')
    assert outcomes(all_of_them, "Answer: AC") + outcomes(all_of_them, "A") == ["pass", "fail"]


def test_rows_that_differ_in_their_images_need_no_other_column():
    rows = [{"question": "Which?", "image": f"{n}.png", "bild": f"Nr {n}", "answer": "AB"[n % 2]} for n in range(4)]
    for n in range(4):
        write(f"{n}.png", red_square().read_bytes())
    assert run(suite(rows), {"t": lambda prompt, images: "A"}, artifact=False)["t"].summary.passed == 2


def worked(number):
    return f"She has {number} eggs and buys one more at the market.\nSo she has {number} + 1 eggs now.\nA: {number + 1}"


def test_worked_solutions_are_refused_as_answers_and_the_remedy_works():
    rows = [{"question": f"What is {n} + 1?", "ground_truth": worked(n)} for n in range(3)]
    message = refusal(suite(rows, 'columns.answer = "ground_truth"'))
    assert 'the column "ground_truth" holds worked solutions' in message
    remedy = re.search(r'expect\.answer = ".*?"', message)[0]
    assert outcomes(suite(rows, f"[every_case]\n{remedy}"), "2") == ["fail", "pass", "fail"]


def test_the_remedy_works_for_a_column_named_answer():
    rows = [{"question": f"What is {n} + 1?", "answer": worked(n)} for n in range(3)]
    settings = re.findall(r'columns\.ignore = \[.*?\]|expect\.answer = ".*?"', refusal(suite(rows)))
    assert outcomes(suite(rows, "\n[every_case]\n".join(settings)), "2") == ["fail", "pass", "fail"]


@pytest.mark.parametrize(
    "answers",
    [
        [worked(1).replace("A:", "####")] * 3,
        [worked(1), "2", "3"],
        ["apple bee cat dog eel fox gnu hen ibis jay kiwi lark " * 3] * 3,
        ["1 2 3\n4 5 6\n7 8 9"] * 3,
    ],
    ids=["marked result", "one long answer", "sorted words", "grid"],
)
def test_long_answers_that_can_be_matched_are_not_refused(answers):
    rows = [{"question": f"Question {n}?", "answer": answer} for n, answer in enumerate(answers)]
    assert outcomes(suite(rows), answers[-1])[-1] == "pass"


def test_a_column_that_may_be_a_solution_is_not_first_offered_to_the_prompt():
    rows = [{"question": f"What is {n} + 1?", "answer": n + 1, "working": worked(n)} for n in range(100, 105)]
    message = refusal(suite(rows))
    assert message.index("columns.ignore") < message.index("{{working}}")
