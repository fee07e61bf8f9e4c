"""What a user of perf types gets an error that says what to type here."""

import re
from pathlib import Path

import pytest
from helpers import unwrapped

from profiler._cli import perf_habits
from profiler._cli.main import main


def error_of(words, capfd):
    with pytest.raises(SystemExit) as caught:
        main(words.split())
    assert caught.value.code == 125
    return unwrapped(capfd.readouterr().err)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("stat -x, true", "Use --csv."),
        ("stat -ddd true", "L1-dcache-loads"),
        ("stat -C 0 -e faults true", "-a --per-cpu"),
        ("stat --interval-print=100 true", "Use -I."),
        ("stat -a -G / true", "leave out -a"),
        ("stat -G / -a true", "leave out -a"),
        ("stat --metrics=ipc true", "-M takes no value"),
        ("stat -p 1,2", "their cgroup with -G"),
        ("record -c 1000 true", "--stack-period"),
        ("record -t 5", "report --thread"),
        ("record -D 5 true", "report --from"),
        ("report -i run.loom", "without -i"),
        ("top -g", "record -g"),
        ("diff a b", "perfloom compare"),
        ("script", "perfloom export"),
    ],
)
def test_the_error_has_the_advice(words, advice, capfd):
    assert advice in error_of(words, capfd)


def test_the_target_s_own_options_get_none(capfd):
    assert error_of("stat --bogus ls -d", capfd).endswith("--help`.")


@pytest.mark.parametrize("command", perf_habits._OPTIONS)
def test_each_option_is_unknown_and_each_advice_names_real_ones(command, capfd):
    def options_of(name):
        with pytest.raises(SystemExit):
            main([name, "--help"])
        return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", capfd.readouterr().out))

    for flags, advice in perf_habits._OPTIONS[command].items():
        other = re.search(r"`perfloom (\w+)", advice)
        named = set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", advice)) - set(flags.split())
        later = set(re.findall(r"--?[\w-]+", advice.partition("`")[2])) & named
        assert later <= options_of(other[1] if other else command), advice
        assert named - later <= options_of(command), advice
        for flag in flags.split():
            assert advice in error_of(f"{command} {flag}", capfd), flag


@pytest.mark.parametrize(
    ("words", "has_advice"),
    [
        ("stat -M ipc -- true", True),
        ("stat -r 2 --metrics IPC,CPI true", True),
        ("stat -M -- ipc", False),
        ("stat ipc", False),
    ],
)
def test_a_value_of_metrics_is_not_just_a_missing_program(words, has_advice, capfd):
    assert main(words.split()) == 127
    assert ("-M takes no value" in capfd.readouterr().err) == has_advice


@pytest.mark.parametrize(
    "words", ["duration_time", "faults,user_time:u", "System_Time --run-per-group"]
)
def test_perf_s_times_are_no_events(words, capfd):
    assert main(["stat", "-e", *words.split(), "true"]) == 125
    assert "the totals always end with" in unwrapped(capfd.readouterr().err)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("report mpiprof.0.pstats", "python -m pstats"),
        ("report mpiprof.0.pstats mpiprof.1.pstats", "python -m pstats"),
        ("export app.prof -f csv", "python -m pstats"),
        ("compare perf.data perf.data", "perf report"),
        ("report profile.cubex", "--keep-files"),
        ("report traces.otf2", "--keep-files"),
    ],
)
@pytest.mark.usefixtures("in_tmp_path")
def test_another_tool_s_file_is_sent_to_its_reader(words, advice, capfd):
    for name in words.split():
        if "." in name:
            Path(name).write_bytes(b"\0")
    assert main(words.split()) == 125
    assert advice in unwrapped(capfd.readouterr().err)
