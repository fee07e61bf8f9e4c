"""Score-P's filter files."""

from __future__ import annotations

import fnmatch
import os
import re

from scorep._messages import SetupError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from profiler._native import Rule

_BLOCK_WORD = re.compile(r"SCOREP_\w*(BEGIN|END)")
_BLOCKS = ("SCOREP_REGION_NAMES", "SCOREP_FILE_NAMES")
_WORD = re.compile(r"""#.*|"[^"]*"|'[^']*'|(?:\\.|[^\s#\\])+""")
# A comma in brackets belongs to a C++ name or to a set of characters.
_PATTERN = re.compile(r"(?:\\.|\(.*\)|<.*>|\[.*?\]|[^,;])+")
_VERBS = ("INCLUDE", "EXCLUDE")
_MOST_REMEMBERED = 65536


def _decode(content: bytes) -> str:
    try:
        return content.decode().replace("\ufeff", "")
    except UnicodeDecodeError:
        # Only now, as it may take UTF-8 with a sign such as ° for cp1252, and loads some fifty
        # modules before the script. Among all encodings, it takes a few accents for Chinese.
        from charset_normalizer import from_bytes

        found = from_bytes(content, cp_isolation=["utf_16", "cp1252"]).best()
        return content.decode(found.encoding if found else "cp1252", "replace")


def _words(line: str) -> Iterator[str]:
    for word in _WORD.findall(line.strip("\x1a")):
        if word[0] in "'\"" and word[0] == word[-1]:
            yield from filter(None, [word[1:-1]])
        elif word[0] != "#":
            yield from _PATTERN.findall(word)


def _misspelt_verb(line: str) -> tuple[str, str] | None:
    """The line's first word and the keyword that it resembles. It may also be a function's name."""
    first, *others = [*_words(line)] or [""]
    word = first.upper().removesuffix(":")
    if word in _VERBS or not word.isalpha() or not (others or first.isupper()):
        return None
    import difflib

    return next(((first, verb) for verb in difflib.get_close_matches(word, _VERBS, 1, 0.8)), None)


class _Parser:
    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self._block = self._verb = ""

    def take_line(self, line: str) -> None:
        """Raises ValueError with what is wrong."""
        if "\0" in line:
            raise ValueError("it has a NUL character. Save the file as UTF-8 text.")
        follows_pattern = False
        for word in _words(line):
            # After a pattern, `include` is the name of a function.
            keyword = word if follows_pattern else word.upper().removesuffix(":")
            follows_pattern = False
            if found := _BLOCK_WORD.fullmatch(word.upper()):
                self._switch_block(word, found[1])
            elif not self._block:
                raise ValueError(
                    f"{word!r} is outside a block. Put rules after {_BLOCKS[0]}_BEGIN or "
                    f"{_BLOCKS[1]}_BEGIN, and comments after a #."
                )
            elif keyword in _VERBS:
                self._verb = keyword
            elif not self._verb:
                raise ValueError(f"{word!r} belongs to no rule. Put INCLUDE or EXCLUDE before it.")
            elif keyword not in ("MANGLED", "DEMANGLED"):
                follows_pattern = True
                includes, is_for_files = self._verb == "INCLUDE", self._block == _BLOCKS[1]
                self.rules.append(
                    {"pattern": word, "includes": includes, "is_for_files": is_for_files}
                )

    def _switch_block(self, word: str, edge: str) -> None:
        expected = [f"{self._block}_END"] if self._block else [f"{b}_BEGIN" for b in _BLOCKS]
        if word.upper() not in expected:
            raise ValueError(f"{word} can't come here. Write {' or '.join(expected)}.")
        self._block = word.upper().removesuffix("_BEGIN") if edge == "BEGIN" else ""
        self._verb = ""


def _matcher(pattern: str) -> Callable[[str], object]:
    """Like the C library's fnmatch(), which the tracer uses. It runs no code that is traced."""
    if not re.search(r"[*?[\\]", pattern):
        return pattern.__eq__
    unescaped = re.sub(
        r"\\([*?[])|\\(.)", lambda found: found[2] or f"[{found[1]}]", pattern.replace("[^", "[!")
    )
    return re.compile(fnmatch.translate(unescaped)).match


class Filter:
    """The tracer applies `rules` to functions. `passes` applies them to the user's regions."""

    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                self.content = file.read()
        except OSError as error:
            raise SetupError(
                f"Cannot read the filter file {path}: {error.strerror}. Correct or unset "
                "SCOREP_FILTERING_FILE."
            ) from None
        parser = _Parser()
        self.warnings: list[str] = []
        for number, line in enumerate(re.split(r"\r*\n|\r", _decode(self.content)), 1):
            try:
                parser.take_line(line)
            except ValueError as error:
                raise SetupError(f"The filter file {path}, line {number}: {error}") from None
            if found := _misspelt_verb(line):
                self.warnings.append(
                    f"The filter file {path}, line {number}: {found[0]!r} is taken for a pattern "
                    f"of the rule above. If it starts a rule, write {found[1]}."
                )
        self._matchers = [(_matcher(rule["pattern"]), rule) for rule in parser.rules]
        # The tracer's names are in UTF-8, but it encodes patterns as the locale says.
        self.rules: list[Rule] = [
            {**rule, "pattern": os.fsdecode(rule["pattern"].encode())} for rule in parser.rules
        ]
        self._answers: dict[tuple[str, str], bool] = {}

    def passes(self, name: str, file: str) -> bool:
        answer = self._answers.get((name, file))
        if answer is None:
            verdicts = {
                rule["is_for_files"]: rule["includes"]
                for matches, rule in self._matchers
                if matches(file if rule["is_for_files"] else name)
            }
            answer = all(verdicts.values())
            if len(self._answers) < _MOST_REMEMBERED:
                self._answers[name, file] = answer
        return answer
