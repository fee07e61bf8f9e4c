"""What a move of files could break in silence."""

import ast
import graphlib
import re
import runpy

import pytest
from helpers import CHECKOUT, output_of, python

#: Each adds to the time of `import profiler`.
LOADED_AT_ONCE = """
_base.checks _base.errors _base.paths _base.printable _base.repr_mixin _counters.catalogue
_counters.columns _counters.counts _counters.metrics _counters.samples _counters.summary
_measure.daemon_client _measure.profiler _measure.region_session _measure.stream _probes.regions
"""


def test_importing_the_package_loads_only_these_modules():
    loaded = output_of(python("import sys, profiler; print(*sys.modules)")).split()
    ours = {name for name in loaded if name.startswith("profiler.") and name.count(".") > 1}
    assert ours == {f"profiler.{name}" for name in LOADED_AT_ONCE.split()}


def test_only_mpiprof_loads_its_extension_module():
    code = """
        import profiler
        from profiler import _native
        print([name for name in dir(_native) if "mpiprof" in name])
        print("_mpiprof" in open("/proc/self/maps").read())
        import mpiprof._wrappers
        print("_mpiprof" in open("/proc/self/maps").read())
        """
    assert output_of(python(code)).split() == ["[]", "False", "True"]


def test_every_c_file_is_built_into_something():
    sources = runpy.run_path(str(CHECKOUT / "sources.py"))
    built = {path for name in sources["PROGRAMS"] for path in sources["of_program"](name)}
    built |= {path for path in sources["of_interposer"]() if path.endswith(".c")}
    found = [
        path for top in ("daemon", "swig", "workload") for path in CHECKOUT.glob(f"{top}/**/*.c")
    ]
    assert {str(path.relative_to(CHECKOUT)) for path in found} == built


def test_a_folder_of_c_uses_only_those_above_it_in_the_list():
    folders = runpy.run_path(str(CHECKOUT / "sources.bzl"))["FOLDERS"]
    order = [*folders]
    for place, (folder, used) in enumerate(folders.items()):
        assert not {*used} & {*order[place:]}, folder


def _includes(folder):
    return {
        path.name: re.findall(rf'#include "{folder}/(\w+\.h)"', path.read_text())
        for path in (CHECKOUT / folder).glob("*.[ch]")
    }


def _calls(folder):
    """For each .c file, the others whose functions it names."""
    texts = {
        path.name: re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
        for path in (CHECKOUT / folder).glob("*.c")
    }
    definition = re.compile(r"^(?!static)\w[^;{}=#]*?\b(loom_\w+)\([^;{}]*\)\n\{", re.MULTILINE)
    homes = {name: file for file, text in texts.items() for name in definition.findall(text)}
    return {
        file: {homes.get(name) for name in re.findall(r"(?<!struct )\bloom_\w+", text)}
        - {file, None}
        for file, text in texts.items()
    }


@pytest.mark.parametrize(
    ("uses", "exempt"),
    [(_includes, set()), (_calls, {"workload/probe", "workload/analysis/marks"})],
)
def test_the_files_of_a_folder_of_c_form_no_circle(uses, exempt):
    assert len(uses("workload/events")["sysfs.c"]) > 1
    for folder in runpy.run_path(str(CHECKOUT / "sources.bzl"))["FOLDERS"].keys() - exempt:
        graphlib.TopologicalSorter(uses(folder)).prepare()  # raises CycleError


def test_the_quick_tests_exist_and_have_one_of_each_feature():
    quick = [CHECKOUT / line for line in (CHECKOUT / "tests/python/quick.txt").read_text().split()]
    assert [path for path in quick if not path.is_file()] == []
    features = {path.parent for path in CHECKOUT.glob("tests/python/**/test_*.py")}
    assert {path.parent for path in quick} == features


def test_no_layer_goes_through_the_public_names_to_one_above_it():
    """import-linter can't tell those from the extension module, so it lets both pass."""
    imports = re.compile(r"^ *(?:from profiler import (.+)|import (profiler)$)", re.MULTILINE)
    for path in (CHECKOUT / "python/profiler").glob("_*/**/*.py"):
        names = {name for pair in imports.findall(path.read_text()) for name in pair if name}
        assert names <= {"_native", "service", "__version__"}, path


#: What the standard library and mpi4py offer under such names only.
FOREIGN = {
    *("_getframe", "_exit", "_exiting", "_exit_function", "_local", "_addressof", "_sizeof"),
    *("_asdict", "_replace", "_fields", "_make"),
    *("_actions", "_choices_actions", "_option_string_actions", "_SubParsersAction"),
}


def test_no_module_uses_the_private_attributes_of_another():
    """Its own are those that it defines, or uses on `self`."""
    used = set()
    for path in (CHECKOUT / "python").rglob("*.py"):
        nodes = [*ast.walk(ast.parse(path.read_text()))]
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        own |= {node.id for node in nodes if isinstance(node, ast.Name)}
        private = [n for n in nodes if isinstance(n, ast.Attribute) and re.match("_[^_]", n.attr)]
        own |= {node.attr for node in private if ast.unparse(node.value) in ("self", "super()")}
        used |= {(path.name, node.attr) for node in private if node.attr not in own | FOREIGN}
    # The first makes the classes of MPIProfiler, and so fills their objects.
    assert used <= {("_wrappers.py", "_wrapped")}
