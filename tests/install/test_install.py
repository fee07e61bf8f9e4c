"""The wheel, the sdist and the last commit."""

import json
import os
import re
import zipfile
from pathlib import Path

import pytest
from helpers import IS_ROOT, PARANOID, execute, output_of

from .job import PAGES

TOUR = Path(__file__).with_name("job.py").read_text()
#: What the manylinux standard lets a wheel take from the system, as far as we use it.
ALWAYS_THERE = re.compile(r"lib(c|m|dl|pthread|rt|z)\.so\.\d|ld-linux.*")
#: Takes files, "--" and a command, which finds the file $0 in the place of each.
HIDING = 'while [ "$1" != -- ]; do mount --bind "$0" "$1"; shift; done; shift; exec "$@"'

may_count = pytest.mark.skipif(
    PARANOID > 2, reason="at this perf_event_paranoid an ordinary user can count nothing"
)


def check_tour(output, scripts, without=()):
    found = json.loads(output)
    assert Path(found["origin"]).is_relative_to(scripts.parent)
    assert found["returncode"] == 0
    assert found["faults"] > PAGES
    assert PAGES <= found["region"] < PAGES + 100
    assert found["touches"] == 1
    for step in {"calls", "stacks", "report", "html", "otf2"} - {*without}:
        assert found[step][0] == 0, found[step][1]
    assert "calls.html" in found["files"]
    assert ("trace" in found["files"]) == ("otf2" not in without)
    assert ("_PyEval_EvalFrameDefault" in found["report"][1]) == ("stacks" not in without)
    return found


def hiding(user, files):
    """The start of a command for which those files are no program, library or header."""
    prefix = ["unshare", "--mount", *([] if IS_ROOT else ["--map-root-user"])]
    if (result := execute([*prefix, "true"])).returncode:
        pytest.skip(f"files can't be hidden here: {result.stderr}")
    (broken := user.home / "broken").write_text("@\n")
    return [*prefix, "sh", "-ec", HIDING, broken, *{Path(file).resolve() for file in files}, "--"]


def contents(folder):
    return {path: path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def from_wheel(user):
    scripts = user.new_venv("wheel")
    user.install(scripts, user.package("*.whl"), CC="/bin/false")
    return scripts


@may_count
def test_the_wheel_serves_an_ordinary_user(user, from_wheel):
    check_tour(user.output(from_wheel / "python", "-Ic", TOUR), from_wheel)


def test_the_wheel_runs_without_a_compiler_or_our_libraries(user, from_wheel):
    libraries = "pfm", "dw", "elf", "otf2", "open-trace-format2"
    files = [path for name in libraries for path in Path("/usr/lib").glob(f"*/lib{name}[.-]*")]
    files += [
        path for name in ("cc", "gcc", "as", "ld", "swig") for path in Path("/usr/bin").glob(name)
    ]
    assert {"libpfm.so.4", "libdw.so.1", "gcc"} <= {path.name for path in files}
    command = [*hiding(user, files), from_wheel / "python", "-IBc", TOUR]
    env = user.env | {"PYTHONDONTWRITEBYTECODE": "1"}
    check_tour(output_of(command, env=env, timeout=280), from_wheel)


def test_the_wheel_holds_what_it_links_and_the_licences(user, tmp_path):
    wheel = user.package("*-manylinux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    names = {path.name for path in binaries}
    assert {"perfloomd", "perfloom-stacks", "libperfloom.so", "libperfloom-otf2.so"} < names
    if os.uname().machine == "x86_64":
        folders = {path.parent.name for path in binaries if path.name == "libperfloom.so"}
        assert folders == {"lib", "x86_64", "haswell", "xeon_phi", "i686"}
    for binary in binaries:
        entries = output_of(["readelf", "--dynamic", binary])
        for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", entries):
            assert needed in names or ALWAYS_THERE.fullmatch(needed), binary
        for folders in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", entries):
            assert all(folder.startswith("$ORIGIN") for folder in folders.split(":")), binary
    licences = list(tmp_path.glob("*.dist-info/licenses/lib*"))
    assert len(licences) == len(list(tmp_path.glob("perfloom.libs/*"))) + 1  # And libiberty's


def test_a_program_in_c_links_with_the_wheel(user, from_wheel):
    code = '#include <perfloom.h>\nint main(void) { perfloom_region_begin("x"); return 7; }\n'
    (user.home / "app.c").write_text(code)
    flags = user.output(from_wheel / "perfloom", "config", "--cflags", "--libs").split()
    user.output("cc", "app.c", *flags, "-o", "app")
    assert user.run("./app").returncode == 7


@may_count
def test_the_sdist(user):
    scripts = user.new_venv("sdist")
    user.install(scripts, user.package("*.tar.gz"))
    check_tour(user.output(scripts / "python", "-Ic", TOUR), scripts)


@may_count
def test_the_last_commit_from_git_without_its_optional_parts(user):
    if not (user.home / "repository").exists():
        pytest.skip("this is not a git checkout")
    scripts = user.new_venv("git")
    user.install(scripts, f"git+file://{user.home}/repository", PERFLOOM_WITHOUT=" OTF2, stacks,")
    output = user.output(scripts / "python", "-Ic", TOUR)
    found = check_tour(output, scripts, without=["otf2", "stacks", "report"])
    assert "libotf2-trace-dev" in found["otf2"][1]
    assert "libdw-dev" in found["stacks"][1]


@pytest.mark.parametrize("order", [("mpiprof", "perfloom"), ("perfloom", "mpiprof")])
def test_an_installed_mpiprof_stays_whole(user, order):
    scripts = user.new_venv("-".join(order))
    (site,) = scripts.parent.glob("lib/*/site-packages")
    where = [
        scripts / "python",
        "-Bc",
        "import importlib.util as u; print(u.find_spec('mpiprof').origin)",
    ]
    for name in order:
        user.install(scripts, "--no-deps", user.package("*.whl") if name == "perfloom" else name)
        if name == "mpiprof":
            original = contents(site / "mpiprof")
    assert user.output(*where) == f"{site}/mpiprof/__init__.py\n"
    user.output(scripts / "python", "-c", "import profiler, pyperfdump, scorep")

    user.output(*user.pip(scripts, "uninstall", "--yes", "perfloom"))
    assert contents(site / "mpiprof") == original
    assert user.output(*where) == f"{site}/mpiprof/__init__.py\n"
    left = [path.relative_to(site) for path in site.rglob("*") if path.is_file()]
    assert [path for path in left if not path.parts[0].startswith("mpiprof")] == []
    assert not (scripts / "perfloom").exists()


@pytest.fixture(scope="module")
def refusal(user):
    """refusal(PATTERN...) is what a source build prints, when those files can't be used."""
    scripts = user.new_venv("refused")
    user.install(scripts, "setuptools", "wheel")

    def build(*patterns, **variables):
        files = [path for pattern in patterns for path in Path("/usr").glob(pattern)]
        assert len(files) >= len(patterns)
        command = hiding(user, files)
        command += user.pip(scripts, "wheel", "--no-deps", "--no-build-isolation")
        env = user.env | {"CC": "gcc", "PYTHONDONTWRITEBYTECODE": "1"} | variables
        result = execute([*command, user.package("*.tar.gz")], env=env, cwd=user.home)
        assert result.returncode == 1
        return " ".join((result.stdout + result.stderr).split())

    return build


def test_a_source_build_names_every_missing_package(refusal):
    headers = (
        "python3*/Python.h",
        "perfmon/pfmlib.h",
        "zlib.h",
        "libiberty/demangle.h",
        "otf2/otf2.h",
    )
    text = refusal(*(f"include/{header}" for header in headers), "lib/*/libdw.so")
    packages = "python3-dev libpfm4-dev zlib1g-dev libdw-dev libiberty-dev libotf2-trace-dev"
    assert f"sudo apt install {packages} Fedora" in text
    assert "PERFLOOM_WITHOUT" not in text


def test_a_source_build_says_what_may_be_left_out(refusal):
    text = refusal("include/otf2/otf2.h", "include/elfutils/libdw.h", PERFLOOM_WITHOUT="stacks")
    assert "sudo apt install libotf2-trace-dev Fedora" in text
    assert "PERFLOOM_WITHOUT=otf2,stacks." in text


def test_a_source_build_names_the_compiler(refusal):
    assert "sudo apt install gcc libc6-dev Fedora" in refusal(CC="/absent/gcc")


def test_a_part_that_does_not_exist(refusal):
    assert "'mpi', which is no part that can be left out" in refusal(PERFLOOM_WITHOUT="mpi")
