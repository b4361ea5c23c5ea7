"""The files of a run's cases, each read once."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from steelyard.core.case import Case, Repo
from steelyard.core.errors import UsageError
from steelyard.environments.trees import Tree, key_notices

if TYPE_CHECKING:
    from steelyard.environments.checkouts import Checkout
    from steelyard.environments.container_images import Images
    from steelyard.runs.repositories import Repositories


class Content(NamedTuple):
    """The files of one case."""

    fixture: Tree | None
    hidden: Tree | None
    solution: Tree | None
    checkout: "Checkout | None" = None
    project: Tree | None = None
    """The project files that were laid over the checkout. They belong to the target."""
    context: Tree | None = None
    """What its `dockerfile` is built from."""


class CaseTrees(dict[Path, Tree]):
    """The tree at each path that the cases name, and the checkouts of those that have a `repo`."""

    def __init__(self, cases: list[Case], private: Iterable[Path]) -> None:
        self._repositories: Repositories | None = None
        if any(case.repo for case in cases):
            from steelyard.runs import repositories

            self._repositories = repositories.Repositories()
        self._local: dict[tuple[object, ...], Case] = {}
        self._repo_fixtures: dict[Repo, Tree] = {}
        self.cases = cases
        local = list(map(self.localized, cases))
        answers = {path for case in local for path in (case.hidden, case.solution) if isinstance(path, Path)}
        fixtures = {case.files for case in cases if case.files}
        fixtures |= {case.dockerfile.parent for case in cases if case.dockerfile}
        secret = [Path(path).resolve() for path in (*answers, *private)]
        super().__init__({path: Tree(path, secret) for path in fixtures} | {path: Tree(path) for path in answers})
        self.private = [*secret, *fixtures, *(self._repositories.folders if self._repositories else ())]
        """What no sandbox may show."""
        self.notices = key_notices(self.values())
        for case in cases:
            if case.repo:
                self._check_checkout(case)

    def __bool__(self) -> bool:
        """Whether any case needs a workspace, even an empty one."""
        return len(self) > 0 or any(case.has_workspace for case in self.cases)

    @cached_property
    def images(self) -> "Images":
        """The container images of the cases."""
        from steelyard.environments.container_images import Images

        return Images()

    def image_key(self, case: Case) -> str | None:
        """The id of a case's image, or the hash of what that is built from. Blocks, or raises UsageError."""
        if case.dockerfile:
            from steelyard.environments.container_images import build_key

            return build_key(self[case.dockerfile.parent], case.dockerfile.name)
        try:
            return self.images.named(case.image).id if case.image else None
        except UsageError as error:
            raise UsageError(f'case "{case.id}": {error}') from None

    def _check_checkout(self, case: Case) -> None:
        content = self.content(case)
        assert content.checkout
        self.notices += [notice for notice in content.checkout.notices if notice not in self.notices]
        for key, answer in ("hidden", content.hidden), ("solution", content.solution):
            if answer and not answer.is_folder and _holds(content.checkout.tree, answer):
                raise UsageError(f'case "{case.id}": its commit holds its {key} file, so the target could read that')
            if answer and answer.is_folder and _holds(content.checkout.tree, answer, below=answer.root.name):
                raise UsageError(f'case "{case.id}": its commit holds its {key} files, so the target could read them')

    def localized(self, case: Case) -> Case:
        """The case with its commits turned into folders."""
        if not (case.repo and self._repositories):
            return case
        key = (case.repo, case.hidden, case.hidden_commit, case.solution)
        if key not in self._local:
            self._local[key] = self._repositories.localized(case)
        return case.with_sources_of(self._local[key])

    def content(self, case: Case) -> Content:
        """The files of a case."""
        case = self.localized(case)
        hidden = self[case.hidden] if case.hidden else None
        solution = self[case.solution] if isinstance(case.solution, Path) else None
        context = self[case.dockerfile.parent] if case.dockerfile else None
        repo = case.repo
        if not (repo and self._repositories):
            return Content(self[case.files] if case.files else None, hidden, solution, context=context)
        if repo not in self._repo_fixtures:
            self._repo_fixtures[repo] = self._repositories.fixture(repo)
        project = self._repositories.project(repo.project) if repo.project else None
        checkout = self._repositories.checkout(Path(repo.path))
        return Content(self._repo_fixtures[repo], hidden, solution, checkout, project, context)

    def sources(self) -> list[Tree]:
        """All that another machine needs in order to run the localized cases."""
        contents = [self.content(case) for case in self.cases if case.repo]
        checkouts = {content.checkout.folder for content in contents if content.checkout}
        projects = {content.project for content in contents if content.project and content.project.files}
        return [*self.values(), *projects, *(Tree(folder, is_checkout=True) for folder in sorted(checkouts))]


def _holds(code: Tree, answer: Tree, below: str = "") -> bool:
    """Whether a commit has a copy of every file of an answer, in a folder with the name `below` if that is given."""

    def has_copy(name: str) -> bool:
        ending = f"/{below}/{name}" if below else f"/{name}"
        return any(f"/{file}".endswith(ending) and code.read(file) == answer.read(name) for file in code.files)

    return bool(answer.files) and all(map(has_copy, answer.files))
