"""A real terminal: an interactive shell in a tmux server of its own."""

import os
import shlex
import sys
from pathlib import Path

from helpers import output_of, wait_for


class Terminal:
    """The shell is dash, which unlike bash never mends the modes that a program leaves."""

    def __init__(self, socket, folder):
        self.folder = folder
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-S", socket]
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = {"PATH": path, "LANG": "C.UTF-8", "PS1": "$ ", "TMPDIR": str(folder)}
        env["PERFLOOM_SOCKET"] = os.environ["PERFLOOM_SOCKET"]
        output_of([*self._tmux, "new", "-d", "-x110", "-y24", "dash", "-i"], env=env, cwd=folder)
        self._device = self.ask("pane_tty")
        self.expect("$")
        self._found = self.state()

    def tmux(self, *words):
        return output_of([*self._tmux, *map(str, words)], encoding="utf-8")

    def ask(self, *names):
        return self.tmux("display", "-p", " ".join(f"#{{{name}}}" for name in names)).strip()

    def state(self):
        modes = output_of(["stty", "-g", "-F", self._device])
        return modes, self.ask("alternate_on", "cursor_flag", "wrap_flag", "pane_title")

    def is_as_found(self):
        return self.state() == self._found

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def until(self, condition):
        """Returns the first screen of which it holds."""
        try:
            return wait_for(lambda: condition(text := self.screen()) and text, "the screen")
        except AssertionError as error:
            raise AssertionError(self.screen()) from error

    def expect(self, *texts):
        return self.until(lambda screen: all(text in screen for text in texts))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.press("-l", f"{line}\n")

    def top(self, *words, before="", after=""):
        """From a script, so that nothing of the command line is on the screen."""
        words = shlex.join(map(str, words))
        (self.folder / "start").write_text(f"{before} perfloom top {words} {after}\n")
        self.type(". ./start")

    def status(self):
        """Waits for the prompt after top's end, and returns its exit status."""
        self.until(lambda screen: " elapsed" in screen or "perfloom: " in screen)
        self.until(lambda screen: screen.rstrip().endswith("$"))
        self.type("echo $? > status")
        path = self.folder / "status"
        return int(wait_for(lambda: path.exists() and path.read_text(), "the exit status"))

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)
