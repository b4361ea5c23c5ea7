"""The one entry point: from a suite and options to a result that holds the verdict and the exit code."""

import asyncio
import importlib.util
import signal

from steelyard.api.frontend import Frontend
from steelyard.api.result import Result
from steelyard.core.errors import missing_extra
from steelyard.core.manifest import Ending
from steelyard.core.options import Options
from steelyard.host.threads import block_on
from steelyard.reports import dry_run, preview
from steelyard.reports.dry_run import DryRun
from steelyard.runs.executor import Executor
from steelyard.runs.images import with_checked_images
from steelyard.runs.local import LocalExecutor
from steelyard.runs.results import Results
from steelyard.runs.run import Run
from steelyard.suites.suite import Suite
from steelyard.verdicts.elimination import Elimination, dropped
from steelyard.verdicts.gating import decide_run
from steelyard.verdicts.stopping import GateObserver, is_steered_by_gate

_PREVIEW_LINES = 12


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. The trials that had finished are kept, and are in `result`."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


def evaluate(suite: Suite, options: Options, frontend: Frontend) -> Result:
    """Run a suite, and decide its gate."""
    run = _open(suite, options, frontend)
    try:
        return block_on(_execute(run, frontend))
    except (KeyboardInterrupt, asyncio.CancelledError):
        if run.results is None:
            raise KeyboardInterrupt from None
        raise Interrupted(Result(run.results)) from None


async def evaluate_async(suite: Suite, options: Options, frontend: Frontend) -> Result:
    """`evaluate`, on the caller's event loop."""
    return await _execute(_open(suite, options, frontend), frontend)


def plan(suite: Suite, options: Options, frontend: Frontend, check_cases: bool = False) -> DryRun:
    """What `evaluate` would do. It calls no model. With `check_cases`, it tries the sandbox and the fixtures too."""
    run = _open(suite, options, frontend)
    try:
        if check_cases:
            block_on(run.executor.check_cases())
        return dry_run.plan(run)
    finally:
        block_on(run.executor.close())


def _open(suite: Suite, options: Options, frontend: Frontend) -> Run:
    suite = with_checked_images(suite)
    executor = _executor(suite, options, frontend)
    try:
        return Run(suite, options, executor, frontend)
    except BaseException:
        block_on(executor.close())
        raise


def _executor(suite: Suite, options: Options, frontend: Frontend) -> Executor:
    if options.cluster is None:
        return LocalExecutor(suite, options)
    if importlib.util.find_spec("ray") is None:
        raise missing_extra("--cluster", "cluster")
    from steelyard.cluster.driver import ClusterExecutor

    return ClusterExecutor(suite, options, frontend)


async def _execute(run: Run, frontend: Frontend) -> Result:
    try:
        if frontend.handles_sigterm and (task := asyncio.current_task()):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        _introduce(run, frontend)
        observers = list(frontend.observers())
        if not run.options.best and is_steered_by_gate(run.manifest, run.options):
            observers.append(GateObserver(full=run.options.full))
        elif run.options.best or (run.options.resume and not run.options.full):
            observers.append(Elimination())
        results = await run.execute(observers, _conclude)
    finally:
        frontend.run_ended()
        await run.executor.close()
    if results.ending and results.ending.reason == "fault":
        frontend.warn(f"stopped early. {results.ending.message}")
    return Result(results)


def _conclude(results: Results, ending: Ending) -> None:
    ending.verdicts = decide_run(results)
    if results.manifest.seeks_best:
        ending.dropped = dropped(results)


def _introduce(run: Run, frontend: Frontend) -> None:
    """Cases that were read from a file may not be what their author meant, so the first is shown."""
    suite = run.suite
    if suite.regrades or suite.unchanged:
        return
    if suite.path:
        frontend.say(preview.render(preview.preview(run), _PREVIEW_LINES))
    if suite.judge and not run.manifest.notes.judges:
        frontend.warn(f"no case of this run has a rubric for the judge {suite.judge.model}")
