"""Puts the chart library, our scripts and the content into one file.

Nothing from a recording is ever part of the markup, but for the escaped title. The rest travels as
compressed JSON in base64, and static/ only ever makes text nodes of it.
"""

from __future__ import annotations

import base64
import gzip
import hashlib
import html
import json
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from string import Template

from profiler._base.errors import ProfilerError
from profiler._outputs.html.digest import Content
from profiler._outputs.html.names import Names

_STATIC = Path(__file__).with_name("static")
_SCRIPTS = (
    *("format", "dom", "span", "summary", "rates", "lanes", "timeline"),
    *("flame", "tables", "ranks", "main"),
)
_MOST_BYTES = 9_800_000
#: Names are shortened only as far as the size of the page demands.
_NAME_LENGTHS = (1000, 200, 80, 40, 20)


def chart_library() -> bytes:
    """Importing plotly itself would take longer than most reports."""
    spec = find_spec("plotly")
    for folder in (spec and spec.submodule_search_locations) or ():
        if (path := Path(folder, "package_data", "plotly.min.js")).is_file():
            return path.read_bytes()
    raise ProfilerError(
        "The page needs plotly.min.js from the package plotly, which is not here. Install it: "
        "pip install --force-reinstall plotly"
    )


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, compresslevel=5, mtime=0)).decode()


#: The library is the same for all pages, and packing it takes longer than the rest of a small one.
_packed_library = lru_cache(maxsize=1)(_packed)


def _packed_json(value: object) -> str:
    return _packed(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())


def _allowed(script: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'"


def _licence(library: bytes) -> str:
    """The comment with which it starts, so that it can be read without unpacking."""
    comment = library[: library.find(b"*/") + 2] if library.startswith(b"/*") else b""
    return html.escape(comment.decode(), quote=False).replace("--", "- -")


def render(title: str, content: Content, names: Names, library: bytes) -> bytes:
    def static(name: str) -> str:
        return (_STATIC / name).read_text(encoding="utf-8")

    script = "\n".join(['"use strict";', *(static(f"{name}.js") for name in _SCRIPTS)])
    parts = {
        "title": html.escape(title),
        "allowed": f"{_allowed(script.encode())} {_allowed(library)}",
        "style": static("page.css"),
        "licence": _licence(library),
        "library": _packed_library(library),
        "content": _packed_json(content),
        "script": script,
    }
    template = Template(static("page.html"))
    for longest in _NAME_LENGTHS:
        page = template.substitute(parts, names=_packed_json(names.texts(longest))).encode()
        if len(page) <= _MOST_BYTES:
            break
    return page
