"""Which calls are traced: from `include` and `exclude` to the probe's rules, and back."""

from __future__ import annotations

from profiler._base import checks
from profiler._base.errors import ArgumentError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from profiler import _native

_OWN_MODULES = ("profiler._*", "profiler.Marker:*", "profiler.region:*", "_perfloom_boot:*")
_MOST_PATTERNS = 1000
#: A bare word is a native function, a module or class, a package, or a Python function.
_FORMS = ("{}", "{}:*", "{}.*", "*:{}")


def rule(pattern: str, includes: bool, is_for_files: bool = False) -> _native.Rule:
    return {"pattern": pattern, "includes": includes, "is_for_files": is_for_files}


def own_rules() -> list[_native.Rule]:
    """They come last, so that perfloom's own functions are never in a trace."""
    return [rule(pattern, False) for pattern in _OWN_MODULES]


def _rules(patterns: str | Iterable[str] | None, what: str) -> list[_native.Rule]:
    given = [patterns] if isinstance(patterns, str) else patterns
    texts = [] if given is None else checks.texts(given, what, "['numpy', 'app:solve*']")
    words = [word.strip() for text in texts for word in text.replace("\n", ",").split(",")]
    if len(words) > _MOST_PATTERNS:
        raise ArgumentError(f"{what} has more than {_MOST_PATTERNS:,} patterns. Use wildcards.")
    return [
        rule(form.format(word), what == "include")
        for word in filter(None, words)
        for form in (_FORMS[:1] if ":" in word else _FORMS)
    ]


def given_rules(rules: list[_native.Rule]) -> list[_native.Rule]:
    """Of those of `call_settings`, one for each pattern that the user wrote."""
    ours = {own["pattern"] for own in own_rules()} | {"*"}
    given, at = [], 0
    while at < len(rules):
        first = rules[at]
        forms = [{**first, "pattern": form.format(first["pattern"])} for form in _FORMS]
        at += len(forms) if rules[at : at + len(forms)] == forms else 1
        if first["pattern"] not in ours:
            given.append(first)
    return given


def call_settings(
    include: str | Iterable[str] | None,
    exclude: str | Iterable[str] | None,
    *,
    c_calls: bool,
    native: bool,
    has_readings: bool,
    timeline: bool,
) -> _native.CallSettings:
    included = _rules(include, "include")
    return {
        "is_wanted": True,
        "has_c_calls": c_calls,
        "has_native_calls": native,
        "has_readings": has_readings,
        "is_folded": not timeline,
        "rules": [rule("*", not included), *included, *_rules(exclude, "exclude"), *own_rules()],
    }
