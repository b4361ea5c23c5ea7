"""An instruction file with the files that Claude Code takes in for it by `@`."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from steelyard.host.files import read_text
from steelyard.targets.agents.project_files import IMPORT


class Imports:
    """Follows relative imports, directly and through one another, to the files that are allowed."""

    def __init__(self, file: Path, is_allowed: Callable[[Path], bool]) -> None:
        self._is_allowed = is_allowed
        self.file = Path(os.path.abspath(file))
        self.texts = {self.file: read_text(file)}
        """The text of the file itself, and then of each that it imports."""
        queue = [self.file]
        for importer in queue:  # it grows on the way
            for mention in IMPORT.findall(self.texts[importer]):
                path = self._imported(importer, mention)
                if path and path not in self.texts:
                    self.texts[path] = read_text(path)
                    queue.append(path)

    @property
    def imported(self) -> list[Path]:
        """The files other than the first."""
        return list(self.texts)[1:]

    def laid_out(self, names: Mapping[Path, str]) -> dict[str, str]:
        """The texts under these names, with imports that find each other there."""
        return {name: self._repointed(path, names) for path, name in names.items()}

    def _imported(self, importer: Path, mention: str) -> Path | None:
        path = Path(os.path.normpath(importer.parent / mention))
        is_found = not os.path.isabs(mention) and os.path.isfile(path)
        return path if is_found and self._is_allowed(path) else None

    def _repointed(self, importer: Path, names: Mapping[Path, str]) -> str:
        folder = os.path.dirname(names[importer])

        def repoint(mention: re.Match[str]) -> str:
            path = self._imported(importer, mention[1])
            if path is None or os.path.normpath(os.path.join(folder, mention[1])) == names[path]:
                return mention[0]
            return f"@{os.path.relpath(names[path], folder or '.')}"

        return IMPORT.sub(repoint, self.texts[importer])
