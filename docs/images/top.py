"""Makes top.png from a real run. It needs tmux, Chromium and xz, and perfloom in this Python."""

import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

COLUMNS, LINES, SECONDS = 104, 17, 13
SCRIPT = """
for round in 1 2 3 4 5 6 7 8 9; do
    echo "round $round: packing" && tar -C /usr -cf - include | head -c 6M | xz -T2 -3 >/dev/null
    echo "round $round: hashing" && find /usr/include -type f | head -n 900 | xargs -n1 sha1sum >sum
    echo "round $round: resting" && sleep 0.8
done
"""
PAGE = """<meta charset="utf-8"><body style="margin: 16px; color: {foreground};
background: {background}"><pre style="margin: 0; font: 14px/20px 'DejaVu Sans Mono', monospace"
>{code}</pre>"""
COLOURS = [(0, 0, 0), (240, 113, 120), (126, 211, 130), (229, 192, 123)]
COLOURS += [(97, 175, 239), (198, 120, 221), (86, 200, 216), (220, 223, 228)]


def capture(folder: Path) -> str:
    (folder / "backup.sh").write_text(SCRIPT)
    tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(folder / "socket")]
    command = [sys.executable, "-m", "profiler", "top", "--", "sh", "backup.sh"]
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    size = ["-x", str(COLUMNS), "-y", str(LINES)]
    subprocess.run([*tmux, "new", "-d", *size, *command], cwd=folder, env=env, check=True)
    try:
        time.sleep(SECONDS)
        for _ in range(20):
            screen = subprocess.check_output([*tmux, "capture-pane", "-ep"], encoding="utf-8")
            if " 0/s" not in screen:
                break
            time.sleep(0.25)
        subprocess.run([*tmux, "send-keys", "q"], check=True)
        time.sleep(2)
        return screen
    finally:
        subprocess.run([*tmux, "kill-server"], capture_output=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        console = Console(record=True, width=COLUMNS, file=io.StringIO())
        console.print(Text.from_ansi(capture(folder)), end="")
        theme = TerminalTheme((24, 27, 33), COLOURS[-1], COLOURS)
        page = console.export_html(theme=theme, code_format=PAGE, inline_styles=True)
        (folder / "top.html").write_text(page, encoding="utf-8")
        browser = ["chromium", "--headless", "--hide-scrollbars", "--disable-lcd-text"]
        browser += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={folder}/profile"]
        browser += ["--disable-background-networking", "--force-device-scale-factor=1.5"]
        browser += [f"--window-size={round(COLUMNS * 8.43) + 24},{LINES * 20 + 32}"]
        browser += [f"--screenshot={Path(__file__).resolve().with_suffix('.png')}"]
        subprocess.run([*browser, (folder / "top.html").as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    main()
