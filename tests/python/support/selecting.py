"""Lets the readers of exports see a selection."""

from helpers import perfloom

from profiler._outputs import exports


def exporting(monkeypatch, *options):
    """From now on, they get their files from `perfloom export` with these options."""

    def writer(name):
        def write(recording, path):
            result = perfloom("export", recording, "--format", name, "-o", path, *options)
            assert result.returncode == 0, result.stderr
            return [result.stderr] if "is incomplete" in result.stderr else []

        return write

    for name in "otf2", "perfetto", "cubex", "pstats", "folded", "pprof":
        monkeypatch.setattr(exports, f"write_{name}", writer(name))
