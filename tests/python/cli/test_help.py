"""What all subcommands have in common: examples, and plain text where it is asked for."""

import re
import shlex

import pytest
from helpers import execute, python, unwrapped
from terminals import Terminal

from profiler._cli.main import _COMMANDS, _parser, main

PARSERS = _parser("")._subparsers._group_actions[0].choices
NESTED = [
    f"{name} {choice}"
    for name, parser in PARSERS.items()
    for action in parser._actions
    if not action.option_strings
    for choice in action.choices or ()
]


def examples(text):
    """Each use of perfloom, without the shell's syntax around it."""
    (section,) = re.findall(r"^examples?:.*(?:\n .*)*", text, re.MULTILINE)
    for line in section.splitlines():
        for command in re.findall(r"\bperfloom ((?:'[^']*'|[^|&;<>)#])*)", line):
            yield shlex.split(command)


@pytest.mark.parametrize("command", ["", *_COMMANDS, *NESTED])
def test_help_has_an_example_of_the_command_and_all_its_examples_parse(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    found = list(examples(capsys.readouterr().out))
    assert any(words[: len(command.split())] == command.split() for words in found)
    for words in found:
        assert _parser("").parse_args(words).run


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("stat --dur 1 -- true", "Write it in full: --duration. See `perfloom stat --help`"),
        ("export --mpi=1", "Write it in full: --mpi-calls or --mpi-pairs."),
        ("--vers", "Write it in full: --version."),
        ("jobs --nonsense", "unrecognized arguments: --nonsense. See `perfloom jobs --help`"),
    ],
)
def test_an_abbreviation_is_refused_with_the_whole_name(words, said, capsys):
    with pytest.raises(SystemExit, match="125"):
        main(words.split())
    assert said in unwrapped(capsys.readouterr().err)


#: A use of each subcommand. All have the user's escape code where they can.
RED = "\x1b[31m"
USES = [
    ["stat", "-I", "5", "true", RED],
    ["record", "true", RED],
    ["report"],
    ["export", "-f", "json"],
    ["compare", "run.loom", "run.loom"],
    ["top", "true", RED],
    ["jobs"],
    ["follow", RED],
    ["stop", RED],
    ["daemon", "status"],
    ["list", "clock"],
    ["doctor"],
    ["config", "--cflags"],
    ["completion", "bash"],
]
EVERYTHING = python(
    f"""
    from profiler._cli.main import main
    for words in {USES!r}:
        for arguments in words, [words[0], "--help"], [words[0], "--nonsense"]:
            try:
                main(arguments)
            except SystemExit:
                pass
    main([])
    """
)


@pytest.mark.usefixtures("in_tmp_path")
def test_no_command_writes_an_escape_code_into_a_pipe():
    assert {words[0] for words in USES} == set(_COMMANDS)
    result = execute(["env", "-u", "FORCE_COLOR", "-u", "NO_COLOR", "TERM=xterm", *EVERYTHING])
    assert result.returncode == 0, result.stderr
    assert "\x1b" not in result.stdout + result.stderr


@pytest.mark.usefixtures("in_tmp_path")
def test_no_command_uses_colour_under_no_color():
    with Terminal(EVERYTHING, NO_COLOR="1") as terminal:
        assert terminal.finish() == 0
        assert b"usage: perfloom completion" in terminal.written
        assert not re.search(rb"\x1b\[(\d*;)*([349]\d|10\d)(;\d*)*m", terminal.written)
