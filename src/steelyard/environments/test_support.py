"""Which of a fixture's files are tests, or there for their sake. The rest is the code under test."""

import functools
import posixpath
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from steelyard.core import limits
from steelyard.environments.assignment import Assignment
from steelyard.environments.trees import Tree

_PYTHON_TEST = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")
_ANY_TEST = re.compile(r"(.*/)?(test_[^/]*|tests?|[^/]*[._](test|spec)|[^/]*Tests?)\.\w+")
_CAMEL_CASE_TEST = re.compile(r"(.*/)?[^/]*Tests?\.\w+")
_DECLARES_TESTS = re.compile(
    r"(?<![\w.$])(describe|it|test|suite|expect|should)(\.\w+)*(\(| +[\"'])|\b[aA]ssert|\bTestCase\b|@\w*Test\b"
    r"|\[(Test\w*|Fact|Theory)\b|(?i:junit|testng|[nxq]unit|phpunit|kotest|gtest|\bchai\b|\.should\b)|\bTEST\w*\("
)
_FOREIGN = re.compile(r"(.*/)?(\.[^/]*|node_modules|site-packages)/.*")
_SOURCE = re.compile(r".*\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|sh|bats|c|cc|cpp|h)")
_ASSERTS = re.compile(r"\bassert|AssertionError|\b(import|from) (pytest|unittest)|\bexpect\(|\*testing\.T")
_JUDGES = re.compile(
    r"\bdef _?(assert|expect|check|verify|same|close|approx|almost|(is_)?equal)|\b(EXPECTED|TOLERANCE)"
)

_TEST_FOLDER = re.compile(r"tests|__(tests|mocks|snapshots|fixtures)__|test[_-]?(data|support|helpers?|utils?)")
_MAYBE_TEST_FOLDER = re.compile(r"test|testing|specs?|checks|e2e")
"""These are test folders if they hold tests. Otherwise they may be a library's own package."""
_SUPPORT_NAME = re.compile(r"conftest|test(ing)?[_-]?(utils?|helpers?|support|data|fixtures|common|base|lib|setup)")
_DATA_NAME = re.compile(r"fixtures?|(.*[_-])?(expected|golden|snapshots?|cases)([_-].*)?")
_HELPER_NAME = re.compile(r"(.*_)?(helpers?|support|testing|utils?|assert(s|ions)|checks?|matchers|fakes|mocks|stubs)")
_SCRIPT_NAME = re.compile(r"(run[_-]?)?(check|verify|test|grade)s?([_-].*)?")


def find_tests(names: Iterable[str]) -> list[str]:
    """Those of the paths that pytest would look in."""
    return [name for name in names if _PYTHON_TEST.fullmatch(name) and not is_foreign(name)]


def is_foreign(name: str) -> bool:
    """Whether a path lies among installed dependencies, or in a folder whose name starts with a dot."""
    return _FOREIGN.fullmatch(name) is not None


def looks_like_test(name: str) -> bool:
    """Whether a path is named as a test file is, in any common language."""
    return bool(_ANY_TEST.fullmatch(name) and _SOURCE.fullmatch(name)) and not is_foreign(name)


def has_support_name(name: str) -> bool:
    """Whether a file is named as the support of tests is, such as `test_helpers.py`."""
    return _SUPPORT_NAME.fullmatch(_stem(name)) is not None


def is_test_code(name: str, content: bytes) -> bool:
    """Whether a file is a test or there for tests, judged without the rest of its project."""
    if is_foreign(name):
        return False
    folders = name.split("/")[:-1]
    if any(map(_TEST_FOLDER.fullmatch, folders)) or has_support_name(name):
        return True
    if folders and _MAYBE_TEST_FOLDER.fullmatch(folders[0]) and folders[0] != "checks":
        return True
    if "test" in folders and not name.endswith((".py", ".go")):  # in those, it may be a library's own package
        return True
    return name.endswith(".snap") or _is_test(name, content.decode(errors="replace"))


class TestSupport:
    """A fixture's files, sorted by their names, by what they hold and by who refers to them. Making one blocks."""

    __test__ = False

    def __init__(self, fixture: Tree | None, hidden: Tree | None) -> None:
        self.sources = _sources(fixture)
        """The text of each source file of the fixture."""
        self.hidden_sources = _sources(hidden)
        names = [name for name in fixture.files if not is_foreign(name)] if fixture else []
        self.tests = {name for name, text in self.sources.items() if _is_test(name, text)}
        """The fixture's own test files."""
        filled = (*self.tests, *filter(looks_like_test, self.hidden_sources))
        self._hold_tests = {str(folder) for name in filled for folder in PurePosixPath(name).parents}
        self._certain = {name for name in names if self.is_in_test_folder(name) or has_support_name(name)}
        self._certain -= self.tests
        self._likely = self._find_likely(set(names) - self._certain - self.tests)

    def is_in_test_folder(self, name: str) -> bool:
        """Whether a path lies in a folder that is given over to tests."""
        for folder in PurePosixPath(name).parents:
            if _TEST_FOLDER.fullmatch(folder.name):
                return True
            if _MAYBE_TEST_FOLDER.fullmatch(folder.name) and str(folder) in self._hold_tests:
                return True
        return False

    def is_support(self, name: str) -> bool:
        """Whether a file of the fixture is there for its tests' sake."""
        return name in self._certain or name in self._likely

    def helpers(self, assignment: Assignment) -> set[str]:
        """The helpers and data of tests, less those that the case is about."""
        likely = {name for name in self._likely if not assignment.is_about(name)}
        return {
            name
            for name in self._certain | likely
            if not (assignment.asks_to_write(name) or assignment.asks_to_repair(name))
        }

    def scripts(self, command: str, assignment: Assignment) -> set[str]:
        """The checking scripts that a command line runs, such as `check.sh`."""
        named = {posixpath.normpath(word) for word in re.findall(r"[\w./-]+", command)}
        scripts = {name for name in named & self.sources.keys() if _SCRIPT_NAME.fullmatch(_stem(name))}
        checks = {name for name in scripts if not (assignment.is_about(name) or assignment.asks_to_write(name))}
        return checks - self._used_by_code_under_test(checks)

    def _find_likely(self, names: set[str]) -> set[str]:
        """The files outside test folders that are named as support, and that only tests refer to."""
        candidates = {name for name in names if self._keywords(name)}
        test_code = [self.sources[name] for name in self._certain | self.tests if name in self.sources]
        unread = [*test_code, *self.hidden_sources.values()]
        found: set[str] = set()
        while unread:
            words = _words("\n".join(unread))
            new = {name for name in candidates - found if self._keywords(name) & words}
            found |= new
            unread = [self.sources[name] for name in new if name in self.sources]
        return found - self._used_by_code_under_test(found)

    def _keywords(self, name: str) -> set[str]:
        """The parts of a path that mark it as support. Whatever uses the file must name one of them."""
        parts = [*name.split("/")[:-1], _stem(name)]
        keywords = {part for part in parts if _DATA_NAME.fullmatch(part)}
        text = self.sources.get(name)
        if text is None:
            return keywords
        if _ASSERTS.search(text) or _JUDGES.search(text):
            return keywords | {part for part in parts if _HELPER_NAME.fullmatch(part)}
        has_logic = re.search(r"\b(def|function|func|fn|class)\b", text)
        return set() if has_logic else keywords

    def _used_by_code_under_test(self, names: set[str]) -> set[str]:
        if not names:
            return set()
        others = self.sources.keys() - self._certain - self.tests - names
        references = [line for other in others for line in _references(self.sources[other])]
        words = _words("\n".join(references))
        return {name for name in names if (self._keywords(name) or {_stem(name)}) & words}


@functools.lru_cache(maxsize=32)
def support_of(fixture: Tree | None, hidden: Tree | None) -> TestSupport:
    """The sorted files of a case, shared by its trials."""
    return TestSupport(fixture, hidden)


def _sources(tree: Tree | None) -> dict[str, str]:
    if tree is None:
        return {}
    names = [name for name in tree.files if _SOURCE.fullmatch(name) and not is_foreign(name)]
    readable = [name for name in names if not tree.is_link(name) and tree.entries[name].st_size <= limits.MB]
    return {name: tree.read(name).decode(errors="replace") for name in readable}


def _is_test(name: str, text: str) -> bool:
    """A name alone does not tell: `ab_test.py` or `hitTest.js` may be the code under test."""
    if not looks_like_test(name) or has_support_name(name):
        return False
    if name.endswith(".py"):
        return bool(_ASSERTS.search(text) and re.search(r"def test|class Test|TestCase|(?m:^assert )", text))
    if name.endswith(".go"):
        return name.endswith("_test.go")
    if name.endswith(".rs") and "tests" not in name.split("/"):
        return _stem(name) == "tests" or re.search(r"(?m)^#\[(\w+::)*test\b", text) is not None
    if _CAMEL_CASE_TEST.fullmatch(name) and not _is_below_tests(name):
        return _DECLARES_TESTS.search(text) is not None
    return True


def _is_below_tests(name: str) -> bool:
    folders = name.lower().split("/")[:-1]
    return any(_TEST_FOLDER.fullmatch(folder) or _MAYBE_TEST_FOLDER.fullmatch(folder) for folder in folders)


def _references(source: str) -> list[str]:
    """The parts of a source that can name another file: import lines, and quoted texts without spaces."""
    return re.findall(r"""(?m)^\s*(?:import|from|use|source)\b.*|["'][^\s"']+["']""", source)


def _stem(name: str) -> str:
    return posixpath.basename(name).partition(".")[0]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w-]+", text))
