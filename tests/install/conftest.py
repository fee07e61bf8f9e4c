"""A user without privileges, who has a home folder, the system's Python and nothing of ours."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from helpers import IS_ROOT, NOBODY, execute, output_of

CHECKOUT = Path(__file__).resolve().parents[2]
DIST = CHECKOUT / "build/dist"
PYTHON = "/usr/bin/python3"
#: What pip is otherwise sent to an index for. The user has no network settings.
FETCHED = ["setuptools", "wheel", "swig"]


class User:
    def __init__(self, home):
        self.home = home
        self.env = {
            "HOME": str(home),
            "PATH": f"{home}/traps:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PERFLOOM_SOCKET": f"{home}/socket",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_FIND_LINKS": f"{home}/packages",
            "PIP_NO_INDEX": "1",
            "PIP_NO_CACHE_DIR": "1",
        }
        self.identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if IS_ROOT else {}

    def run(self, *command, **variables):
        env = self.env | variables
        # Unlike Python's, this limit ends the command's children too.
        limited = ["timeout", "--signal=KILL", "280", *command]
        return execute(limited, cwd=self.home, env=env, timeout=None, **self.identity)

    def output(self, *command, **variables):
        result = self.run(*command, **variables)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def new_venv(self, name):
        """Returns its folder of programs."""
        self.output(PYTHON, "-m", "venv", "--without-pip", name)
        return self.home / name / "bin"

    def pip(self, scripts, *arguments):
        """The command. One pip serves every venv."""
        pip = self.home / "pip/bin/pip"
        return [pip, "--python", scripts / "python", *arguments]

    def install(self, scripts, *arguments, **variables):
        self.output(*self.pip(scripts, "install", "--no-compile", *arguments), **variables)

    def package(self, pattern):
        (path,) = (self.home / "dist").glob(pattern)
        return path


def _fetch(folder):
    """Into a folder that is kept, so that the next run fetches only what has changed."""
    kept = CHECKOUT / "build/packages"
    for earlier in kept.glob("perfloom-*"):
        earlier.unlink()  # pip would take its dependencies for those of the new one.
    download = [CHECKOUT / "build/pythons/system/bin/pip", "download", "--dest", kept]
    output_of([*download, *DIST.glob("*.whl"), *FETCHED], timeout=280)
    output_of([*download, "--no-deps", "mpiprof"])
    shutil.copytree(kept, folder, ignore=shutil.ignore_patterns("perfloom-*"))


def _copy_last_commit(folder):
    """Not a clone: if this checkout is shallow, pip's partial clone of it would fetch for ever."""
    folder.mkdir()
    archive = folder.with_suffix(".tar")
    output_of(["git", "-c", "safe.directory=*", "archive", "-o", archive, "HEAD"], cwd=CHECKOUT)
    output_of(["tar", "-xf", archive], cwd=folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgSign=false"]
    for step in (["init"], ["add", "--all"], ["commit", "--message=The last commit"]):
        output_of([*git, *step], cwd=folder)


@pytest.fixture(scope="session")
def user():
    assert list(DIST.glob("*.whl")), "There is no wheel. Run: ./dev test install"
    with tempfile.TemporaryDirectory(prefix="perfloom-home-") as folder:
        user = User(home := Path(folder))
        shutil.copytree(DIST, home / "dist")
        _fetch(home / "packages")
        if (CHECKOUT / ".git").exists():
            _copy_last_commit(home / "repository")
        (home / "traps").mkdir()
        for name in ("bazel", "bazelisk", "java"):
            (home / "traps" / name).write_text(f"#!/bin/sh\ntouch '{home}/trapped'\nexit 1\n")
            (home / "traps" / name).chmod(0o755)
        if cache := os.environ.get("CCACHE_DIR"):
            shutil.copytree(cache, home / "ccache")
            user.env |= {"CC": os.environ["CC"], "CCACHE_DIR": f"{home}/ccache"}
        if IS_ROOT:
            output_of(["chown", "-R", f"{NOBODY}:{NOBODY}", home])
        user.output(PYTHON, "-m", "venv", "pip")
        yield user
        assert not (home / "trapped").exists(), "an installation called Bazel or Java"
