"""Reads a command line as far as it is typed, and puts candidates as each shell takes them.

Nothing is expanded, so neither the line nor a candidate is ever executed.
"""

import re
from typing import NamedTuple

from profiler._cli.shell.candidates import Offer, offer_for

_PIECE = re.compile(r"""'([^']*)('?)|"((?:\\.|[^"])*)("?)|\\(.?)|([^\s'"\\]+)""", re.DOTALL)
_WORD = re.compile(f"(?:{_PIECE.pattern})+", re.DOTALL)


class _Word(NamedTuple):
    text: str
    start: int
    open_quote: str = ""


def _unquoted(word: re.Match[str]) -> _Word:
    text, quote = "", ""
    for single, single_end, double, double_end, escaped, bare in (
        piece.groups() for piece in _PIECE.finditer(word[0])
    ):
        text += single or escaped or bare or re.sub(r'\\([$`"\\])', r"\1", double or "")
        quote = "'" if single_end == "" else '"' if double_end == "" else ""
    return _Word(text, word.start(), quote)


def _split(line: str) -> list[_Word]:
    """The last is the one at the cursor, and may be empty."""
    found = list(_WORD.finditer(line))
    words = [*map(_unquoted, found)]
    return words if found and found[-1].end() == len(line) else [*words, _Word("", len(line))]


def _for_bash(text: str, open_quote: str) -> str:
    """bash inserts it as it is."""
    if open_quote == "'":
        return text.replace("'", r"'\''")
    if open_quote == '"':
        return re.sub(r'[$`"\\]', r"\\\g<0>", text).replace("!", r'"\!"')
    return re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", text)


def _candidates(shell: str, offer: Offer, current: _Word, bash_word: str) -> list[str]:
    typed = current.text[len(offer.kept) :]
    fitting = {
        name: " ".join(about.split())
        for name, about in offer.names.items()
        if name.startswith(typed) and name.isprintable()
    }
    if shell == "bash":
        # It replaces only `bash_word`, which starts after the last colon, equals sign or quote.
        return [bash_word + _for_bash(name[len(typed) :], current.open_quote) for name in fitting]
    if shell == "zsh":
        return [
            re.sub(r"[:\\]", r"\\\g<0>", name) + f":{about}" * bool(about)
            for name, about in fitting.items()
        ]
    return [f"{offer.kept}{name}\t{about}" for name, about in fitting.items()]


def answer(shell: str, line: str, bash_word: str) -> list[str]:
    words = _split(line)
    *before, current = words
    # fish leaves assignments such as A=1 before the program's name.
    first = 1 + next((i for i, word in enumerate(before) if "=" not in word.text), 0)
    offer = offer_for([word.text for word in before[first:]], current.text)
    if offer.command_at is not None:
        index = first + offer.command_at
        rest = line[words[index].start :].replace("\n", " ")
        return ["command", str(index) if shell == "zsh" else rest]
    candidates = _candidates(shell, offer, current, bash_word)
    if offer.or_files and not candidates:
        return ["files", line[current.start :]]
    is_stem = any(text.rstrip("\t").endswith("/") for text in candidates) and offer.or_files
    return ["stems" if is_stem else "words", offer.kept[-1:], *candidates]
