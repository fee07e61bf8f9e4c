"""Makes report.png beside it, from a real recording: build/venv/bin/python docs/images/report.py"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

APP = """
import json, random, zlib
from profiler import region

def invent(count): return [(random.random(), str(n)) for n in range(count)]
def rank(items): return sorted(items)
def encode(items): return json.dumps(items).encode()
def compress(data): return zlib.compress(data, 6)
def save(items): return compress(encode(items))
def prepare(): return rank(invent(60_000))

for _ in range(4):
    with region("batch"):
        with region("prepare"): items = prepare()
        with region("save"): save(items)
"""
RECORD = "record --calls -I 10ms -e task-clock,page-faults -- python app.py"

# A picture for everyone should not name the machine that it was made on.
HIDE_HOST = """() => {
    const started = [...document.querySelectorAll("dt")].find((dt) => dt.textContent === "Started");
    started.nextSibling.textContent = started.nextSibling.textContent.split(" on ")[0];
}"""


def photograph(report: Path, picture: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1200}, offline=True)
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-state=ready]")
        page.evaluate(HIDE_HOST)
        end = page.eval_on_selector("#plot", "plot => plot.layout.xaxis.range[1]")
        for field, share in ("#from", 0.28), ("#to", 0.9):
            page.fill(field, f"{end * share:.2g}")
            page.press(field, "Enter")
        page.locator("#to").blur()
        bottom = page.eval_on_selector("#flame", "one => one.offsetTop + one.offsetHeight")
        clip = {"x": 0, "y": 0, "width": 1200, "height": bottom + 8}
        page.screenshot(path=picture, full_page=True, clip=clip)
        browser.close()


def main() -> None:
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "app.py").write_text(APP)
        for command in (RECORD, "report run.loom --html run.html"):
            subprocess.run(["perfloom", *command.split()], cwd=folder, env=env, check=True)
        photograph(folder / "run.html", Path(__file__).with_suffix(".png"))


if __name__ == "__main__":
    main()
