"""Each .pyi of an extension module says what that module really has, takes and returns."""

import __future__

import contextlib
import inspect
import re
import sys
import typing
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType

import pytest
import typeguard
from kept import FIRST, NAMES

import profiler
from profiler import _native
from profiler._cli.main import main

MODULES = sorted(path.stem for path in Path(profiler.__file__).parent.glob("*.pyi"))
EVERY_ITEM = typeguard.CollectionCheckStrategy.ALL_ITEMS
FORMATS = "csv", "json", "perfetto", "otf2", "cubex", "pstats", "folded", "pprof"


def stub_of(name):
    path, stub = Path(profiler.__file__).with_name(f"{name}.pyi"), ModuleType(f"{name}_stub")
    # The last of several overloads stands for all, with the most arguments.
    source = path.read_text().replace("@overload", "@(lambda function: function)")
    source = re.sub(r"\barray\[\w+\]", "array", source)  # Before 3.12 it takes no subscript.
    exec(compile(source, path, "exec", __future__.annotations.compiler_flag), vars(stub))
    return stub


def functions_of(stub):
    found = {name: value for name, value in vars(stub).items() if isinstance(value, FunctionType)}
    return {name: value for name, value in found.items() if value.__module__ == stub.__name__}


@pytest.mark.parametrize("name", MODULES)
def test_the_module_has_each_constant_and_function(name):
    stub, module = stub_of(name), import_module(f"profiler.{name}")
    assert functions_of(stub)
    assert {*functions_of(stub), *stub.__annotations__} - {*dir(module)} == set()
    for constant, kind in typing.get_type_hints(stub).items():
        typeguard.check_type(getattr(module, constant), kind)


def test_each_function_takes_that_many_arguments():
    """SWIG says how many it expects, before it looks at any."""
    for name, function in functions_of(stub_of("_native")).items():
        with pytest.raises(TypeError) as refusal:
            getattr(_native, name)(*[None] * 99)
        said = re.search(r"(\d+|no|one) arguments?", str(refusal.value))[1]
        count = int({"no": 0, "one": 1}.get(said, said))
        assert count == len(inspect.signature(function).parameters), name


def test_what_the_functions_return_has_those_keys_and_types(monkeypatch, in_tmp_path, capfd):
    stub, called, faults = stub_of("_native"), set(), set()
    monkeypatch.setitem(sys.modules, stub.__name__, stub)

    def checked(name, real, kind):
        def call(*arguments):
            result = real(*arguments)
            called.add(name)
            try:
                typeguard.check_type(result, kind, collection_check_strategy=EVERY_ITEM)
            except typeguard.TypeCheckError as error:
                faults.add(f"{name}: {error}")
            return result

        return call

    for name, function in functions_of(stub).items():
        kind = eval(function.__annotations__["return"], vars(stub))
        is_handle = inspect.isclass(kind) and kind.__module__ == stub.__name__
        if typing.is_typeddict(kind) or not is_handle:
            monkeypatch.setattr(_native, name, checked(name, getattr(_native, name), kind))

    profiler.list_events("task-clock")
    profiler.profiler(["true"], ["task-clock"]).run()
    with profiler.regions(["page-faults"]) as measured, profiler.region("one"):
        pass
    assert measured["one"].calls == 1
    for recording in (str(FIRST / f"{name}.loom") for name in NAMES):
        assert main(["report", recording]) == 0
        main(["report", recording, "--html", "run.html"])
        for format in FORMATS:
            with contextlib.suppress(SystemExit):
                main(["export", recording, "--format", format, "-o", f"out.{format}"])
    assert faults == set()
    assert len(called) > 30
