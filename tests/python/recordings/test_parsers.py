"""Any text gives a value or the product's own error, and a well-formed one comes back."""

import argparse
import contextlib
import json
import os
import re
import shlex
from fractions import Fraction
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mpiprof import __main__ as mpiprof_main
from profiler import ProfilerError
from profiler._base import rank_environment
from profiler._cli import main
from profiler._cli.options import values
from profiler._cli.reports import mpiprof_report
from profiler._cli.shell import shells
from pyperfdump import _settings as pdump_settings
from pyperfdump import error as pdump_error
from scorep import _environment, _filter, _options
from scorep._messages import SetupError

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("PERFLOOM_TEST_EXAMPLES", "100")),
)

# As the command line and the environment can hold them: no NUL, and bytes that are no UTF-8.
CHARACTERS = st.characters(min_codepoint=1, codec="utf-8") | st.sampled_from("\udc80\udcff")
NUMBERS = ["0", "1", "12", ".5", "1e9", "e999", "9" * 5000, "-", "+", "_", "0x", "٣", "²", "nan"]
SPACES = st.text(" \t", max_size=2)


def texts(*words):
    """Mostly of the words that a parser looks for."""
    known = st.sampled_from([*words, *NUMBERS, *" \n,"])
    return st.lists(st.one_of(known, known, known, CHARACTERS), max_size=8).map("".join)


def environment(variables):
    return mock.patch.dict(os.environ, variables)


def option_types(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name in action.choices:
                inner = next(a for a in main._parser(name)._actions if type(a) is type(action))
                yield from option_types(inner.choices[name])
        elif getattr(action.type, "__module__", "").startswith("profiler"):
            yield action.type


def test_any_text_for_an_option_is_a_value_or_a_usage_error():
    types = set(option_types(main._parser("")))
    assert {values.event_list, values.size, values.count, values.percentage} <= types

    @seeded
    @given(texts(*"{}/:=%kMs", "mem:", "ms", "GiB", "Hz", "dwarf", "none", "cycles"))
    def check(text):
        for parse in types:
            with contextlib.suppress(argparse.ArgumentTypeError):
                assert repr(parse(text))  # Messages quote the value.

    check()


WORDS = st.sampled_from(["cycles", "L1-dcache-loads", "r1a8", "PAPI_TOT_INS", "a.b_c"])
NAMES = st.one_of(
    WORDS,
    st.builds("{}:{}".format, WORDS, st.sampled_from(["u", "kH", "UMASK:c=1"])),
    st.builds("{}::{}".format, WORDS, WORDS),
    st.builds("cpu/{}/{}".format, st.lists(WORDS, min_size=1).map(",".join), st.text("uk")),
    st.builds("mem:0x10{}".format, st.sampled_from(["", "/8", "/4:rw", ":x"])),
)
GROUPS = st.lists(st.lists(NAMES, min_size=1, max_size=3), min_size=1, max_size=4)


@seeded
@given(GROUPS, st.sampled_from([str, str.upper, str.lower]), st.data())
def test_an_event_list_comes_back_in_any_spacing_and_case(groups, case, data):
    def joined(items):
        ends = st.sampled_from([",", "\n", "\r\n", ",,", ", \n"])
        spaced = (data.draw(SPACES) + item + data.draw(SPACES) for item in items)
        first, *others = spaced
        text = first + "".join(data.draw(ends) + item for item in others)
        return text + data.draw(st.just("") | ends)

    text = joined(
        f"{{{joined(group)}}}" if len(group) > 1 or data.draw(st.booleans()) else group[0]
        for group in groups
    )
    assert values.event_list(case(text)) == [[*map(case, group)] for group in groups]


@seeded
@given(st.lists(WORDS, min_size=1), st.text("ukh", min_size=1), SPACES)
def test_the_modifiers_of_a_group_go_to_each_member(names, modifiers, space):
    text = f"{{{','.join(names)}}}{space}:{space}{modifiers}"
    assert values.event_list(text) == [[f"{name}:{modifiers}" for name in names]]


@seeded
@given(st.integers(0, 10**9), SPACES, st.sampled_from([str.upper, str.lower]))
def test_quantities_have_their_exact_value(thousandths, space, case):
    number = Fraction(thousandths, 1000)

    def written(unit):
        return case(f"{space}{thousandths // 1000}.{thousandths % 1000:03}{space}{unit}{space}")

    for unit, power in {"": 0, "b": 0, "k": 1, "MiB": 2, "gb": 3, "T": 4}.items():
        assert values.size(written(unit)) == int(number * 1024**power)
    for unit, seconds in {"ns": "1e-9", "µs": "1e-6", "": "1e-3", "s": 1, "min": 60}.items():
        exact = number * Fraction(seconds)
        assert values.duration("ms")(written(unit)) == pytest.approx(exact, rel=1e-15, abs=0)
    assert values.percentage(written("%")) == pytest.approx(number / 100, rel=1e-15, abs=0)
    assert values.scaled_count(written("k")) == thousandths
    assert values.count(f"{space}{thousandths:,}") == thousandths


@seeded
@given(st.lists(texts(*"'\"\\$"), min_size=1, max_size=3), texts(*"'\"\\"))
def test_a_typed_line_is_split_as_a_shell_would(words, unfinished):
    assert [word.text for word in shells._split(shlex.join(words))] == words
    assert shells._split(unfinished)


@seeded
@given(texts(), texts())
def test_any_rank_is_below_the_number_of_ranks(rank, size):
    with environment({"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": size}):
        assert (
            0
            <= rank_environment.rank()
            < (rank_environment.size() or rank_environment.MOST_RANKS + 1)
        )


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers") / "input.json"


PATTERNS = texts(*"*?[]!^-\\()<>;#'\"az&~|", "\0", "\x1a")
FILTER_LINES = st.one_of(
    st.builds(
        "{} {}".format, st.sampled_from(["INCLUDE", "exclude:", "EXCLUDE MANGLED"]), PATTERNS
    ),
    texts("SCOREP_REGION_NAMES_END", "SCOREP_FILE_NAMES_BEGIN", "INCLUDE", "#"),
)


@seeded
@given(st.lists(FILTER_LINES, max_size=3), st.sampled_from(["utf-8", "utf-16", "cp1252"]), PATTERNS)
def test_any_filter_file_gives_rules_or_a_line_number(file, lines, encoding, name):
    text = "\n".join(["SCOREP_REGION_NAMES_BEGIN", *lines])
    file.write_bytes(text.encode(encoding, "replace"))
    try:
        rules = _filter.Filter(str(file))
    except SetupError as error:
        said = error.args[0]
    else:
        assert rules.passes(name, name) or not all(rule["includes"] for rule in rules.rules)
        assert all(rule["pattern"] and "\0" not in rule["pattern"] for rule in rules.rules)
        return
    assert re.search(r", line \d+: ", said)


OPTIONS = st.lists(
    st.sampled_from(["--instrumenter-type", "--instrumenter-file", "--mpi", "-o", "-m", "--", "a"])
    | texts("--", "=", "--instrumenter-file=", "--instrumenter-type=", "--out", "-o", "~", "/"),
    max_size=4,
)


@seeded
@given(OPTIONS)
def test_any_options_of_scorep_reach_its_children(words):
    with contextlib.suppress(SetupError):
        options = _options.Options(words)
        passed_on = _options.Options.unpack(options.pack())
        assert vars(passed_on) == vars(options) | {"command": [], "ignored": []}


@seeded
@given(OPTIONS)
def test_any_options_of_mpiprof_give_a_pattern_and_a_command(words):
    with contextlib.suppress(mpiprof_main._UsageError, SystemExit):
        assert all(mpiprof_main._parse(words))


@seeded
@given(texts(*";/'\"~", "true", "OFF", "cpu/a=1"), texts(";"))
def test_any_variables_of_scorep(text, separators):
    with environment({"SCOREP_METRIC_PERF": text, "SCOREP_METRIC_PERF_SEP": separators}):
        assert all(_environment.metrics())
        assert os.path.isabs(_environment.path("SCOREP_METRIC_PERF") or "/")
        assert _environment.listing()
        with contextlib.suppress(SetupError):
            assert _environment.flag("SCOREP_METRIC_PERF", False) in (True, False)


@seeded
@given(texts(*";/=~", "cpu/a=1", "csv", "0x80000032", "-2147483598"), texts(*";|\\.("))
def test_any_settings_of_pyperfdump(text, delimiter):
    same = dict.fromkeys(["PDUMP_CODES", "PDUMP_FILENAME", "PDUMP_OUTPUT_FORMAT"], text)
    for events in (text, ""):
        with environment({**same, "PDUMP_EVENTS": events, "PDUMP_DELIMITER": delimiter}):
            assert os.path.isabs(pdump_settings.path(".csv"))
            with contextlib.suppress(pdump_error):
                assert all(name.strip() for name in pdump_settings.events(lambda message: None))
    with environment(same), contextlib.suppress(pdump_error):
        assert text.strip().lower() != "csv" or not pdump_settings.wants_hdf5()


ANYTHING = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), texts(), st.just([[]]), st.just({"": 1})
)


def mostly(strategy):
    return st.integers(0, 30).flatmap(lambda lot: ANYTHING if lot == 30 else strategy)


def objects(**members):
    return mostly(st.fixed_dictionaries({key: mostly(of) for key, of in members.items()}))


SECONDS, COUNTS = st.floats(0, 1e12), st.integers(0, 2**64)
SITES = objects(
    count=COUNTS,
    total_time=SECONDS,
    file=texts(),
    function=texts(),
    line=COUNTS,
    since_last_call=st.none() | SECONDS,
)
OPERATIONS = objects(count=COUNTS, total_time=SECONDS, sites=st.lists(SITES, max_size=2))
STATISTICS = objects(
    rank=st.integers(0, 2),
    size=st.integers(2, 2**24),
    total_mpi_time=st.none() | SECONDS,
    total_non_mpi_time=st.none() | SECONDS,
    operations=st.dictionaries(texts(), OPERATIONS, max_size=2),
)


@seeded
@given(STATISTICS)
def test_any_statistics_of_mpiprof_give_a_report_or_name_the_file(file, content):
    file.write_text(json.dumps(content))
    try:
        said, expected = mpiprof_report.describe([str(file)]), "MPIProfiler statistics of 1 of"
    except ProfilerError as error:
        said, expected = error.args[0], f"{file} is damaged"
    assert said.startswith(expected)
    assert said.replace("\n", "").isprintable()
