"""Advice names no step that was taken already, and following it works."""

import os
import re
import resource
import shlex
import sys
from pathlib import Path

import pytest
from helpers import PERFLOOM, execute, output_of, perfloom, unwrapped

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def refusal(line, **options):
    result = perfloom(*shlex.split(line), **options)
    assert result.returncode == 125, result.stderr
    return unwrapped(result.stderr)


def works(line, **options):
    return output_of([*PERFLOOM, *shlex.split(line)], **options)


@pytest.mark.parametrize(
    ("line", "advice", "followed"),
    [
        ("stat --warmup 1 true", "Add -r N", "stat --warmup 1 -r 2 true"),
        ("stat --warmup 1 --run-per-group true", "Leave it out", "stat --run-per-group true"),
        ("record --warmup 1 --detach true", "Leave it out", "record --detach true"),
        ("record --name a -r 2 true", "recording with -o", "record -o a -r 2 true"),
        (
            "stat -r 2 --per-thread --csv WATCH",
            "--json in place of",
            "stat -r 2 --per-thread --json WATCH",
        ),
        ("stat -A true", "--per-cpu, with -a or -G", None),
        (
            "record --switch-max-files 2 true",
            "with --rotate SIZE",
            "record --keep 2 --rotate 1M true",
        ),
    ],
)
def test_advice_on_options_is_not_refused_in_its_turn(stops_service, line, advice, followed):
    watch = f"-e page-faults -p {os.getpid()} --duration 10ms"
    said = refusal(line.replace("WATCH", watch))
    assert (advice in said, "--detach" in said) == (True, False)
    if followed:
        works(followed.replace("WATCH", watch))


def test_a_rank_is_not_told_to_repeat():
    env = os.environ | {"PMI_RANK": "0", "PMI_SIZE": "2"}
    assert "-r" not in refusal("record --warmup 1 true", env=env).split()
    works("record true", env=env)
    assert "-r" not in refusal("report --run 2").replace(".", " ").split()


@pytest.mark.parametrize(
    ("export", "option"), [("-f pstats -o a.prof", "--calls"), ("-f csv --mpi-calls", "--mpi")]
)
def test_a_running_process_is_not_to_be_traced(export, option):
    works(f"record -e page-faults -p {os.getpid()} --duration 10ms")
    assert f"perfloom record {option} -- COMMAND" in refusal(f"export {export}")
    works("record true")
    assert f"Record it again with {option}." in refusal(f"export {export}")


@pytest.mark.parametrize("repeats", [[], ["-r", "2"]])
def test_instrumented_code_is_not_told_to_be_instrumented(repeats):
    Path("a.c").write_text("int main(void) { return 0; }")
    output_of(["cc", "-finstrument-functions", "a.c"])
    recorded = perfloom("record", "--calls", *repeats, "env", "-i", "./a.out")
    reported = perfloom("report", *(["--run", "1"] if repeats else []))
    for said in recorded.stderr, reported.stdout + reported.stderr:
        assert "Pass LD_PRELOAD on" in unwrapped(said)
        assert "-finstrument-functions" not in said


def test_what_was_traced_is_not_told_to_be_traced():
    works("record --calls true")
    said = refusal("export -o a.prof")
    assert ("--calls" in said, "`perfloom report` tells why" in said) == (False, True)
    report = unwrapped(works("report"))
    assert ("No call was recorded" in report, "filters" in report) == (True, False)
    works(f"record --include nothing --no-native {sys.executable} -c pass")
    report = unwrapped(works("report"))
    assert ("filters" in report, "-finstrument-functions" in report) == (True, False)
    works(f"record --calls {sys.executable} -c '(lambda: 0)()'")
    works("export -o a.prof")


def test_a_command_without_an_output_option_is_not_told_to_give_one():
    works("record true")
    with open("/dev/full", "w") as full:
        said = refusal("report", capture_output=False, stdout=full, stderr=-1)
    assert said.endswith("Redirect it elsewhere.")


def test_options_that_a_job_refuses_are_not_to_be_moved(stops_service):
    works("record --detach --name nap sleep 600")
    assert "Leave out -e" in refusal("top nap -e page-faults")
    assert "Put the options before its name" in refusal("top nap --duration 10ms")
    works("top --duration 10ms nap")


def test_a_hard_limit_is_not_for_everybody_to_raise():
    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    events = ",".join(["page-faults"] * 60)
    said = refusal(f"stat --strict -e {events} true", preexec_fn=lower)
    assert "`ulimit -n` as root, since it is the hard limit" in said


def test_a_recording_that_rotates_is_not_told_to():
    def lower():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    said = refusal("record -I 100us --rotate 1M sleep 1", preexec_fn=lower)
    assert said.count("Raise `ulimit -f`, or record in smaller parts.") == 1
    works("record -I 100us --rotate 4K sleep 0.05", preexec_fn=lower)


@pytest.mark.parametrize("options", ["", "-r 2", "-o '-a b'"])
def test_the_next_step_runs_as_it_is_printed(options):
    said = unwrapped(
        perfloom("record", *shlex.split(options.replace("-o ", "-o./")), "true").stderr
    )
    for step in said.partition("Next: ")[2].split(", or "):
        first, *words = shlex.split(re.sub(r"OTHER\.loom (.*)", r"\1 \1", step))
        assert (first, execute([*PERFLOOM, *words]).returncode) == ("perfloom", 0)
    assert len([*Path().glob("*.loom")]) == 1
