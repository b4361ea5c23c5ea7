"""The keyword arguments of the Python functions, which are the flags under their own names."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from steelyard.api.result import Result
from steelyard.core.errors import UsageError, unknown
from steelyard.core.options import Options
from steelyard.suites.targets import ModelChoice, Overrides, numbered
from steelyard.targets.base import Target
from steelyard.targets.function import Function
from steelyard.targets.model import Model

T = TypeVar("T")
AnyTarget = Target | str | Callable[..., Any]
Targets = Mapping[str, AnyTarget] | list[AnyTarget] | AnyTarget
GateTable = dict[str, Any]
"""As in a suite file: `{"pass_rate": {"max_drop_points": 5}}`."""
_SETTINGS = ("agent", "base_url", "api_key_env", "max_tokens", "thinking")


class Keywords:
    """Hands out each keyword once. Those that are left over are a run's options."""

    def __init__(self, given: dict[str, Any]) -> None:
        self._left = dict(given)
        self._known: list[str] = []

    def take(self, name: str, default: Any = None) -> Any:
        """One keyword's value."""
        self._known.append(name)
        return self._left.pop(name, default)

    def take_list(self, name: str) -> list[Any]:
        """A keyword that may be one value or several, as a flag may be repeated."""
        return listed(self.take(name))

    def take_path(self, name: str) -> Path | None:
        """A keyword that is a path."""
        value = self.take(name)
        return None if value is None else Path(value)

    def overrides(self, models: Iterable[str]) -> Overrides:
        """The keywords that set something on every target."""
        settings = {name: value for name in _SETTINGS if (value := self.take(name)) is not None}
        return Overrides(list(map(ModelChoice, models)), settings, self.take_list("temperature"))

    def options(self) -> Options:
        """All that has not been taken."""
        for name in self._left:
            if name not in Options.__struct_fields__:
                raise UsageError(unknown("option", name, [*Options.__struct_fields__, *self._known]))
        baseline = self._left.get("baseline")
        if isinstance(baseline, Result):
            if baseline.path is None:
                raise UsageError("baseline needs a stored run, and this one was made with artifact=False")
            self._left["baseline"] = str(baseline.path)
        return Options.from_keywords(self._left)


def listed(value: T | list[T] | tuple[T, ...] | None) -> list[T]:
    """Nothing, one value or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def named_targets(targets: Targets) -> dict[str, Target]:
    """Targets by name. Those that are given without one are named after their model or function."""
    if not isinstance(targets, Mapping):
        given: list[AnyTarget] = listed(targets)
        targets = dict(zip(numbered(list(map(_name, given))), given, strict=True))
    if not targets:
        raise UsageError("run needs at least one target")
    return {str(name): _target(target) for name, target in targets.items()}


def _name(target: AnyTarget) -> str:
    if isinstance(target, str):
        return target
    model = getattr(target, "model", None)
    return model if isinstance(model, str) else getattr(target, "__name__", "target")


def _target(target: AnyTarget) -> Target:
    if isinstance(target, str):
        return Model(target)
    if type(target).__module__.startswith("steelyard.targets.") and isinstance(target, Target):
        return target
    if not callable(target):
        raise UsageError(f"{target!r} is not a target; give a Model, an Agent or a function")
    return Function(target)
