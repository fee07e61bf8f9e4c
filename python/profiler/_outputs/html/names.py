"""The names of regions and functions. The page holds each once, and refers to it by number."""

from __future__ import annotations

from profiler._base.plain_text import printable


def _clip(text: str, longest: int) -> str:
    """After scopes and folders, what tells a name apart is often at its end."""
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


class Names:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def number(self, name: str) -> int:
        return self._numbers.setdefault(name, len(self._numbers))

    def texts(self, longest: int) -> list[str]:
        return [_clip(printable(name), longest) for name in self._numbers]
