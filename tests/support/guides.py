"""The commands that a page of the manual shows in its `console` blocks, with their output."""

import itertools
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "docs/guides"
_BLOCK = re.compile(r"(?<=^```console\n).*?(?=^```)", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_END_OF_OUTPUT = "\x1e"
_FIGURE = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?")


@dataclass
class Command:
    line: str
    output: str


@dataclass
class Tolerance:
    """How far two runs of a guide may differ: in the text that these patterns match, and in each figure."""

    ignored: list[str]
    relative: float
    absolute: float


_RUN_NAME = r"\d{8}T\d{6}\S*"
_REVISION = r"(?<=main@)\w+"

# Tokens are a quarter of the bytes, which vary a little with the date and the machine.
SCRIPTED_MODEL = Tolerance([_RUN_NAME, _REVISION], relative=0.02, absolute=0.11)

# On another CPU a few replies differ. Three in 20 move a rate by 15 points, and a long one moves the tokens much more.
REAL_MODEL = Tolerance(
    [
        _RUN_NAME,
        r"(?<=Case )[^,]+",
        r'(?<=replied )".*"',
        r"(?<=answer: read ).*",
        r"(?<=Got worse: ).*",
        r" and writes more tokens",
        r"[-+][\d.]+%",
    ],
    relative=0.2,
    absolute=16,
)


def shown(page):
    blocks = _BLOCK.findall(page.read_text())
    return [Command(line, output) for block in blocks for line, output in _COMMAND.findall(block)]


def run(commands, env):
    """Type the commands into one shell, so that `cd` and `$?` work. Gives each with its stdout, and all of stderr."""
    script = f"mark() {{ local status=$?; printf {_END_OF_OUTPUT}; return $status; }}\n"
    script += "".join(f"{command.line}\nmark\n" for command in commands)
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    *outputs, _ = done.stdout.split(_END_OF_OUTPUT)
    return [Command(command.line, output) for command, output in zip(commands, outputs, strict=True)], done.stderr


def rewrite(page, commands):
    """Put these outputs in place of those that the page shows."""
    remaining = iter(commands)

    def with_output(match):
        return f"$ {match[1]}\n{next(remaining).output}"

    page.write_text(_BLOCK.sub(lambda block: _COMMAND.sub(with_output, block[0]), page.read_text()))


def opening(output):
    """The part of a comparison that the README shows: its verdict and its table."""
    verdict, table, *_ = output.split("\n\n")
    return f"{verdict}\n\n{table}\n"


def differences(shown, ran, tolerance):
    """The pairs of lines whose words differ, or whose figures lie too far apart."""
    pairs = itertools.zip_longest(_lines(shown, tolerance), _lines(ran, tolerance), fillvalue="(no line)")
    return [(expected, printed) for expected, printed in pairs if not _alike(expected, printed, tolerance)]


def _lines(commands, tolerance):
    output = "".join(command.output for command in commands)
    return re.sub("|".join(tolerance.ignored), "", output).splitlines()


def _alike(expected, printed, tolerance):
    close = pytest.approx(_figures(expected), rel=tolerance.relative, abs=tolerance.absolute)
    return _words(printed) == _words(expected) and _figures(printed) == close


def _words(line):
    return _FIGURE.sub("#", line).split()


def _figures(line):
    return [float(figure.replace(",", "")) for figure in _FIGURE.findall(line)]
