"""The examples in the manual run."""

import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import output_of

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(
        re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    )
    if "./dev" not in code
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(language, code):
    command = [sys.executable, "-c", code] if language == "python" else ["sh", "-ec", code]
    with tempfile.TemporaryDirectory() as folder:
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "PERFLOOM_SOCKET": f"{folder}/socket"}
        try:
            output_of(command, cwd=folder, env=env)
        finally:
            output_of(["perfloom", "daemon", "stop"], env=env)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./]+)(?:#([\w-]+))?\)", page.read_text()):
        text = (page.parent / file).read_text(errors="replace")  # It may be a picture.
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert anchor in ["", *anchors]
