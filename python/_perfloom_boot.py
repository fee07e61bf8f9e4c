"""Starts tracing in a child of `trace()` or `perfloom record --calls`, and calls a runner's hook.

perfloom-trace.pth imports this while Python starts, if PERFLOOM_TRACE is set. It leaves no module
called `profiler` in `sys.modules`, so that a program may have one of its own.
"""

import _imp
import _signal  # type: ignore[import-not-found]
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

#: Holds "MODULE:FUNCTION:ARGUMENT". That is called, instead of `trace_from_main`, before the
#: script. The function has to remove or replace the variable, or children call it too.
HOOK = "PERFLOOM_HOOK"

_FOLDER = os.path.dirname(__file__)
_package: "list[ModuleType]" = []


class Started(Warning):
    """Naming this in -W makes Python import this module where it reads no .pth file."""


class OwnPackage:
    """In the `with` block, `profiler` is perfloom's package, whatever the program has by that name.

    Its private modules stay in `sys.modules`, so a program that imports it too shares them.
    """

    def __enter__(self) -> None:
        self._theirs = sys.modules.get("profiler")
        if _package:
            sys.modules["profiler"] = _package[0]
            return
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec("profiler", [_FOLDER])
        if not spec or not spec.loader:
            raise ImportError(f"{_FOLDER} has no package profiler. Install perfloom again.")
        package = sys.modules["profiler"] = type(sys)("profiler")
        package.__spec__, package.__file__ = spec, spec.origin
        package.__path__ = list(spec.submodule_search_locations or ())
        spec.loader.exec_module(package)
        _package.append(package)

    def __exit__(self, *exception: object) -> None:
        if self._theirs:
            sys.modules["profiler"] = self._theirs
        else:
            sys.modules.pop("profiler", None)


def _find_module() -> str:
    package = os.path.join(_FOLDER, "profiler")
    paths = [os.path.join(package, f"_native{suffix}") for suffix in _imp.extension_suffixes()]
    return next(filter(os.path.exists, paths), paths[0])


def _complain(error: Exception) -> None:
    print(f"perfloom: The calls of process {os.getpid()} are not traced: {error}", file=sys.stderr)


def trace_from_main() -> None:
    """Joins the recordings. No call is recorded until the tracer has seen `__main__` run."""
    spec = type(sys.__spec__)("_perfloom_tracer", None, origin=_find_module())
    try:
        _imp.exec_dynamic(_imp.create_dynamic(spec))
    except Exception as error:  # noqa: BLE001
        _complain(error)


def _call_hook() -> None:
    try:
        module, function, argument = os.environ[HOOK].split(":", 2)
        getattr(__import__(module, fromlist=[function]), function)(argument)
    except Exception as error:  # noqa: BLE001
        _complain(error)


def _call_hook_after_site() -> None:
    """A hook may run the user's code, which needs the paths that later .pth files add."""
    site = sys.modules.get("site")
    if not site or not getattr(site.__spec__, "_initializing", False):
        _call_hook()
        return
    customize = site.execsitecustomize

    def customize_and_call() -> None:
        vars(site)["execsitecustomize"] = customize
        customize()
        _call_hook()

    vars(site)["execsitecustomize"] = customize_and_call


def _is_main_interpreter() -> bool:
    """Each further one reads the .pth file too. Only the main one may handle signals."""
    try:
        _signal.set_wakeup_fd(_signal.set_wakeup_fd(-1))
    except ValueError:
        return False
    return True


if "PERFLOOM_TRACE" in os.environ:
    if HOOK in os.environ and _is_main_interpreter():
        _call_hook_after_site()
    else:
        trace_from_main()
