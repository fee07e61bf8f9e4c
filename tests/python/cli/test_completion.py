"""Tab in real shells, and what is offered."""

import os
import shutil
import sysconfig

import pytest
from helpers import output_of, require_event
from mpi_helpers import unavailable
from terminals import Terminal

from profiler._cli.main import _COMMANDS, _parser
from profiler._cli.shell.shells import answer

ODD = "odd $(touch ran) `touch ran` '\";&*!.loom"

#: What is typed after `perfloom`, and the last word that then reaches the command.
CASES = [
    ("expo\t", "export"),
    ("stat --per-t\t", "--per-thread"),
    ("export --format perfe\t", "perfetto"),
    ("export --format=perfe\t", "--format=perfetto"),
    ("stat -e task-clock:u,page-fa\t", "task-clock:u,page-faults"),
    ("stat -e page-faults:u\t", "page-faults:u"),
    ("stat -e '{task-clock,page-fa\t", "{task-clock,page-faults"),
    ("report su\t\t", "sub dir/deep.loom"),
    ("report od\t", ODD),
    ("stop we\t", "web:1 $(touch ran)"),
    ("top web:\t", "web:1 $(touch ran)"),
    ("export -o note\t", "notes.txt"),
    ("export --output=note\t", "--output=notes.txt"),
    ("stat -e task-clock:u -- rare-prog\t", "rare-program"),
    ("stat -I 1 cat note\t", "notes.txt"),
]
SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"], 'eval "$(perfloom completion bash)"'),
    "zsh": (["zsh", "-f"], 'bindkey -e; eval "$(perfloom completion zsh)"'),
    "fish": (
        ["fish", "--no-config", "--private", "-C", "function fish_prompt; echo '> '; end"],
        "perfloom completion fish | source",
    ),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(shell, tmp_path, start_job):
    if not shutil.which(shell):
        unavailable(shell)
    start_job("web:1 $(touch ran)")
    for folder in "sub dir/deep.loom", "sub dir/data", ODD, "bin", "home":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "notes.txt").touch()
    for name in "rare-program", "last":
        script = (
            'for word; do :; done; printf "%s\\n" "$word" >>words; echo "done $(wc -l <words)."'
        )
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    path = f"{tmp_path}/bin:{sysconfig.get_path('scripts')}:/usr/bin:/bin"
    command, setup = SHELLS[shell]
    command = [shutil.which(shell), *command[1:]]
    with Terminal(command, 50, PATH=path, HOME=f"{tmp_path}/home", PS1="> ") as terminal:
        lines = [f"{setup}; last set-up", *(f"perfloom {keys}\x01last " for keys, _ in CASES)]
        for number, line in enumerate(lines, 1):
            terminal.type(f"{line}\r")
            # Keys that come before the prompt would be taken by the terminal's own editor.
            mark = f"done {number}.".encode()
            terminal.wait_until(lambda mark=mark: b"> " in terminal.written.partition(mark)[2])
        terminal.type("exit\r")
        terminal.finish()
    assert (tmp_path / "words").read_text().splitlines()[1:] == [word for _, word in CASES]
    assert not (tmp_path / "ran").exists()


def offered(line):
    kind, _, *candidates = answer("fish", f"perfloom {line}", "")
    return [text.partition("\t")[0] for text in candidates] if kind in ("words", "stems") else kind


def test_every_command_option_and_choice_is_offered():
    assert offered("") == [*_COMMANDS]
    for name, parser in _parser("")._subparsers._group_actions[0].choices.items():
        options = [action for action in parser._actions if action.option_strings]
        shown = [action for action in options if action.help != "==SUPPRESS=="]
        assert offered(f"{name} -") == [flag for one in shown for flag in one.option_strings]
        for action in (action for action in options if action.choices):
            assert offered(f"{name} {action.option_strings[0]} ") == [*action.choices]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("daemon --metrics 9464 sta", ["start", "status"]),
        ("report --by r", ["rank", "region"]),
        ("record --call-graph ", ["dwarf", "fp"]),
        ("record -ge task-cl", ["task-clock"]),
        ("record --stack-event task-cl", ["task-clock"]),
        ("stat -e page-faults:", ["page-faults:u", "page-faults:k"]),
        ("stat -e nonsense:", []),
        ("stat -I ", []),
        ("stat ls --per", "command"),
        ("stat -- ", "command"),
        ("top gzi", "command"),
        ("report --html ", "files"),
        ("report no/such/", "files"),
        ("stop ", []),
        ("nonsense ", []),
    ],
)
def test_what_is_offered(line, expected):
    assert offered(line) == expected


def test_tracepoints_are_offered_after_their_colon():
    require_event("sched:sched_switch")
    assert offered("stat -e task-clock,sched:sched_swi") == ["task-clock,sched:sched_switch"]


@pytest.mark.usefixtures("in_tmp_path")
@pytest.mark.parametrize(("typed", "end"), [("od", ""), ("'od", "'"), ('"od', '"')])
def test_bash_gets_a_name_quoted_to_suit_what_was_typed(typed, end):
    os.mkdir(ODD)
    os.mkdir("odd\nline.loom")
    _, _, inserted = answer("bash", f"perfloom report {typed}", "od")
    assert output_of(["bash", "-c", f"printf %s {end}{inserted}{end}"]) == ODD
