import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard import Case, run
from steelyard.graders import answer


def grades(pairs, question=""):
    """Whether each reply passes for its answer."""
    cases = [Case(str(n), f"{n}: {question}", [answer(gold)]) for n, (gold, _) in enumerate(pairs)]

    async def reply(prompt):
        return pairs[int(prompt.partition(":")[0])][1]

    by_pair = run(cases, {"t": reply}, artifact=False, isolate=False)["t"].by_pair
    assert all(brief.error is None for brief in by_pair.values())
    return [by_pair[str(n), 1].outcome == "pass" for n in range(len(pairs))]


RIGHT = [
    (9, "Adding them gives 9.\n\nI hope this helps!"),
    (9, "It is 9, not 7."),
    (9, "The answer is 9 because 4 + 5."),
    (9, "The answer is 7? Let me recount.\n9"),
    (9, "**Final Answer:**\n\n9"),
    (9, "### Answer\n9 jars"),
    (9, "She has **9** pears left for the 3 guests."),
    (9, "She has 9 pears left after 3 days."),
    (9, "nine"),
    (9, "Answer: Nine."),
    (21, "twenty-one"),
    (9, "x = 9"),
    (9, "\\[\n\\boxed{9}\n\\]"),
    (9, "<answer>9</answer>"),
    (9, "#### 9"),
    (9, "9 m²"),
    (9, "9cm"),
    (9, "*9*"),
    (9, "- 9"),
    (9, "Answer: 9 out of 12"),
    (9, "If you take 3 from 12, you get 9."),
    (-3, "The result is -$3."),
    (-3, "negative 3"),
    (1.5, "1 1/2"),
    (1.5, "1½"),
    (0.75, "$\\frac{3}{4}$"),
    (0.25, "25%"),
    ("35%", "35"),
    ("7,300", "€7300"),
    (7300, "7 300"),
    (2_000_000, "2 million"),
    (1e-7, "0.0000001"),
    (40, "$40^\\circ$"),
    ("4:45", "Answer: 4:45"),
    ("[2,\\infty)", "\\left[2, \\infty\\right)"),
    ("Lisbon", "The capital of Portugal is Lisbon."),
    ("Lisbon", "Lisbon is the capital of Portugal."),
    ("Lisbon", "The answer is Lisbon, not Porto."),
    ("Lisbon", "Answer: Lisbon (on the Tagus)"),
    ("Lisbon", "Answer: Lisbon.\n\nThanks!"),
    ("kitten", "A kitten."),
    ("New York", "new  york"),
    ("St. Louis", "The answer is St. Louis."),
    ("no", "No, it cannot."),
    ("no", "The answer is no."),
    (True, "True"),
    ("B", "B) a whale"),
    ("B", "The correct answer is option B."),
    ("B", "b"),
    ("A", "Answer: A"),
    ("C++", "c++"),
    (["grey", "gray"], "Gray"),
    ("Some working.\n#### 18", "18"),
    (4250, "She pays $4,250.00."),
    ("5,9", "5, 9"),
    (31, "4*9 = 36, less five. Final answer: **31**"),
    (6, "6 ft"),
    (["35", "35%"], "7 of 20, so 35%"),
    ("D", "ANSWER: $D$"),
    ("D", "ANSWER: **D**"),
    ("D", "Answer:\nAnswer: D"),
    ("C", "The answer is C, a mammal."),
    (54, "To find 9 times 6, I'll multiply 9 by 6, which equals 54."),
    (75, "To find 25 times 3, I'll multiply 25 by 3, which gives me 75."),
    (83, "Add 38 and 45, which will give you a total of 83."),
    (63, "I subtract 37 from 100, which leaves us with 63."),
    (24, "Divide 96 by 4, which comes out to 24."),
    (48, "I'll add 6 to itself 8 times, resulting in 48."),
    (54, "9 times 6 is 54, which is 4 more than 50."),
    (24, "She added 24 eggs, which equals 2 boxes."),
    (3, "She ran 3 times, which is 1 more than Bob."),
    ("Na", "Sodium has the chemical symbol Na."),
    ("Jupiter", "The largest planet is Jupiter, with a diameter of about 142,984 kilometers."),
]
WRONG = [
    (9, "19"),
    (9, "9.5"),
    (9, "Answer: 9 or 10"),
    (9, "7, 8, 9"),
    (9, "between 8 and 9"),
    (9, "8-9"),
    (9, "Answer: 9 + 1"),
    (9, "3:09"),
    (9, "3^9"),
    (9, "9²"),
    (92, "9²"),
    (9, "It isn't 9."),
    (9, "more than 9"),
    (9, "R9"),
    (9, "\\boxed{9} or \\boxed{8}"),
    (9, "9 is a guess.\nunknown"),
    (9, "Answer: 9\nWait, I slipped.\nAnswer: 8"),
    (9, "Answer: 9. No, actually 8."),
    (9, "Answer: 9 (or maybe 8)"),
    (9, "Answer: 9\\sqrt{2}"),
    (9, "9/0"),
    (9, "9,5"),
    (5, "9,5"),
    (300, "7 300"),
    (1, "No one knows"),
    ("[2,\\infty)", "(2, \\infty)"),
    ("Lisbon", "It is not Lisbon."),
    ("Lisbon", "I don't think it is Lisbon."),
    ("Lisbon", "Answer: Lisbon, Porto"),
    ("Lisbon", "Answer: Lisbon, or maybe Porto"),
    ("Lisbon", "Porto is north of Lisbon"),
    ("Lisbon", "Lisbon is the wrong one"),
    ("no", "No idea"),
    ("yes", "Yes, or no"),
    ("A", "A whale is a mammal."),
    ("A", "Answer: A, B"),
    ("B", "B or C"),
    ("C", "C++"),
    (8, "Total: 48"),
    (-12, "12"),
    ("5,9", "59"),
    ("A", "The answer is C, a mammal."),
    (14, "<think>perhaps 14"),
    (6, "To find 9 times 6, I'll multiply 9 by 6, which equals 54."),
    (3, "To find 25 times 3, I'll multiply 25 by 3, which gives me 75."),
    (75, "Multiply 25 by 3, which will not give me 75."),
    (75, "Multiply 25 by 3, which would be 75 or 85."),
    (54, "I'll multiply 9 by 6, which is 54 or 56."),
    (54, "9 times 6, which is 54, is not the answer."),
    (10, "He pays an additional 20 dollars, which is 10% of the total."),
    (1, "She ran 3 times, which is 1 more than Bob."),
    (8, "He does not have 8 apples."),
    (8, "Anything but 8."),
    ("negative", "It is unlikely to be negative."),
    ("negative", "I doubt it is negative."),
    ("Paris", "It used to be Paris."),
    (1912, "It sank in 1911 or in 1912."),
    (1912, "It sank before 1912."),
    ("Na", "Potassium does not have the symbol Na."),
    ("Paris", "The capital has a rail link with Paris."),
    ("Jupiter", "It is Jupiter, with a chance of 50% that it is Saturn."),
    ("Jupiter", "It is Jupiter, with a strong case for Saturn."),
    ("red", "The colours are red, followed by blue."),
]


def test_right_answers_pass():
    assert [pair for pair, passed in zip(RIGHT, grades(RIGHT), strict=True) if not passed] == []


def test_wrong_hedged_and_denied_answers_fail():
    assert [pair for pair, passed in zip(WRONG, grades(WRONG), strict=True) if passed] == []


SCALED = {
    "8 million": 8_000_000,
    "The answer is **8 Million**.": 8_000_000,
    "eight million": 8_000_000,
    "$8M": 8_000_000,
    "Answer: £8m": 8_000_000,
    "$\\boxed{8}$ million": 8_000_000,
    "\\boxed{8 \\text{ million}}": 8_000_000,
    "Antwort: 8 Millionen": 8_000_000,
    "8k": 8000,
    "It costs $8K a year.": 8000,
    "8bn": 8 * 10**9,
    "8 trillion": 8 * 10**12,
    "8 hundred thousand": 800_000,
    "8 dozen eggs": 96,
    "8 tenths": 0.8,
    "答案是8万。": 80_000,
}


@pytest.mark.parametrize("question", ["How much?", "Four million people pay $2 million, or a dozen eggs. How much?"])
def test_a_scale_multiplies_its_number(question):
    assert grades([(value, reply) for reply, value in SCALED.items()], question) == [True] * len(SCALED)
    assert not any(grades([(expected, reply) for reply in SCALED for expected in (8, "8 dollars")], question))


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("How many million people live there?", ["8 million", "8M", "8", "0.008 billion"], ["8 billion", "8k"]),
        ("What was the revenue, in thousands of dollars?", ["$8k", "8 thousand"], ["8 million"]),
        ("Give the revenue in $M.", ["$8M", "8 million"], ["8B"]),
        ("How many dozen eggs is that?", ["8 dozen"], ["8 hundred"]),
        ("利润是多少万元", ["8万元"], ["8亿元"]),
        ("What is the temperature of the helium?", ["8K", "8 K"], ["8M"]),
        ("What is the molarity?", ["8M"], ["8k"]),
        ("How long is it?", ["8m", "8 km", "8kg", "8 MB", "8 miles", "8 k\\Omega"], ["8k"]),
    ],
)
def test_the_question_says_in_which_scale_the_answer_is(question, right, wrong):
    replies = [*right, *wrong]
    assert grades([(8, reply) for reply in replies], question) == [reply in right for reply in replies]


def test_a_date_gives_the_year_that_was_asked_for():
    dates = ["The Titanic sank on April 15, 1912.", "Answer: 15 April 1912", "It sank on the 15th of April, 1912."]
    assert grades([(1912, date) for date in dates], "In what year did it sink?") == [True] * 3
    assert grades([(15, date) for date in dates], "In what year did it sink?") == [False] * 3
    hedges = ["It sank on April 15, 1911 or on April 15, 1912.", "It did not sink on April 15, 1912."]
    assert not any(grades([(year, reply) for reply in hedges for year in (1911, 1912)], "In what year did it sink?"))


def test_a_label_may_come_before_its_reasons():
    question = "Is this review positive or negative? The strap broke."
    right = [
        "This review is negative. The reviewer is complaining about the strap, which indicates dissatisfaction.",
        "This review is negative. The user likes the dial but not the strap, and support did not respond.",
        "The sentiment is **negative**.\n\nThe reviewer is unhappy. The strap broke within a day.",
        "Negative. The strap broke, and nobody came to help.",
        "This is a negative review. The strap broke on the first day.",
        "I would classify this review as negative.",
        "The review expresses a negative sentiment.",
        "The opening is positive. The review is negative.",
    ]
    neither = [
        "The review is negative. However, some would read it the other way.",
        "The review is negative. Maybe it was meant as a joke, though.",
        "The review is negative. No, that was a slip of mine.",
        "The review is not negative. The strap broke on the first day.",
        "Is the review negative? The strap broke on the first day.",
        "This is a negative or a positive review.",
    ]
    other = ["The opening is negative. The ending is positive.", "The review is negative. It is neutral."]
    assert grades([("negative", reply) for reply in right], question) == [True] * len(right)
    assert not any(grades([("positive", reply) for reply in right + neither], question))
    assert not any(grades([("negative", reply) for reply in neither + other], question))
    guesses = ["A common guess is Sydney. The capital is Canberra.", "One guess is Sydney. Canberra is the real one."]
    assert not any(grades([("Sydney", reply) for reply in guesses]))


def test_replies_as_chat_and_reasoning_models_write_them():
    """The replies and their labels were written by a model."""
    rows = map(json.loads, Path(__file__).with_name("replies.jsonl").read_text().splitlines())
    wanted = {(gold, row["reply"]): key == "right" for row in rows for key in ("right", "wrong") for gold in row[key]}
    assert [pair for pair, passed in zip(wanted, grades(list(wanted)), strict=True) if passed != wanted[pair]] == []


def test_labelled_replies(shared):
    rows = [json.loads(line) for line in (shared / "cases/answers.jsonl").read_text().splitlines()]
    got = grades([(row["answer"], row["reply"]) for row in rows])
    assert [row for row, passed in zip(rows, got, strict=True) if passed != row["pass"]] == []


def test_agrees_with_published_gsm8k_labels(shared):
    pairs, labels = [], []
    for line in gzip.decompress((shared / "data/gsm8k/example_model_solutions.jsonl.gz").read_bytes()).splitlines():
        row = json.loads(line)
        for system in (value for value in row.values() if isinstance(value, dict)):
            pairs.append((row["ground_truth"].rpartition("A: ")[2], system["solution"]))
            labels.append(system["is_correct"])
    assert len(labels) == 5276
    assert sum(got == label for got, label in zip(grades(pairs), labels, strict=True)) == 5276


@given(
    st.integers(-(10**9), 10**9), st.sampled_from(["{}", "**{:,}**", "Answer: {}.", "So it is {:,}.0", "\\boxed{{{}}}"])
)
def test_a_number_passes_for_itself_alone(number, form):
    reply = "First 12 * 3 = 36.\n" + form.format(number)
    assert grades([(number, reply), (number + 1, reply), (-number - 1, reply)]) == [True, False, False]


@given(st.text(st.sampled_from("0123456789 .,/-*$\\{}()e%:\nabAnswer½²٣"), max_size=40))
def test_a_labelled_answer_overrules_whatever_came_before(noise):
    assert grades([(7, f"{noise}\nAnswer: 7"), (8, f"{noise}\nAnswer: 7"), ("zebra", noise), (123456789, noise)]) == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize("piece", ["1,", "(", "\\boxed{", "answer is ", "9", "<think>\n", "* ", "1 "])
def test_a_huge_repetitive_reply_is_graded(piece):
    assert grades([(7, piece * 200_000), ("word", piece * 200_000)]) == [False, False]
