"""Results in IPython's display."""

import re
from xml.etree import ElementTree

import pytest
from builder.ranks import write_ring
from builder.stacks import Entry, Hit, write
from helpers import output_of, python
from IPython.core.formatters import DisplayFormatter
from made_up import samples, with_unsupported_event

from profiler import Repeats, compare, list_events, load, profiler, region, regions

HOSTILE = r"</td><img src=x onerror=1> $a$ \(b\) &amp;"


def shown(result):
    """The tree of its HTML, which has to be well formed."""
    formats, _ = DisplayFormatter().format(result)
    assert formats["text/plain"] == repr(result)
    return ElementTree.fromstring(formats["text/html"])


def words(tree):
    parts = (part for part in tree.iter() if part.tag in ("p", "th", "td"))
    return " ".join("".join(part.itertext()) for part in parts).split()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    entries = [Entry(HOSTILE, 1, 9), Entry("inner", 2, 3), Entry("open", 9.5, None)]
    one = load(write(folder / "$one$.loom", [Hit(10, ["main", HOSTILE])], regions=entries))
    write_ring(folder / "ring.loom", 30, 2)
    ring = load(folder / "ring.loom")
    return {
        "estimated": samples(range(1, 1000), range(1, 1000), [0.5]),
        "unsupported": with_unsupported_event(),
        "recording": one,
        "regions": one.regions,
        "no regions": regions(),
        "region": one.regions[HOSTILE],
        "stacks": one.stacks,
        "launch": ring,
        "calls": ring.calls,
        "mpi": ring.mpi,
        "repeats": Repeats([with_unsupported_event()] * 2),
        "comparison": compare(one, one),
    }


def test_the_html_says_all_that_the_text_does_in_tables(results):
    for name, result in results.items():
        tree = shown(result)
        assert words(tree) == repr(result).split(), name
        assert (tree.find(".//th") is None) == (name == "no regions"), name


@pytest.mark.parametrize("name", ["recording", "regions", "stacks"])
def test_names_are_neither_markup_nor_formulas(results, name):
    tree = shown(results[name])
    assert HOSTILE in " ".join(words(tree))
    assert tree.find(".//img") is None
    assert all(len(text) == 1 for text in tree.itertext() if re.search(r"[$\\]", text))


def test_no_colour_is_set_so_that_any_theme_works(results):
    assert not re.search("color|background", results["launch"]._repr_html_())


def test_the_size_is_bounded():
    with regions() as r:
        for number in range(300):
            with region(f"{number}" + "x" * 1000):
                pass
    tree = ElementTree.fromstring(r._repr_html_())
    assert "... and 250 shorter regions" in " ".join(words(tree))
    assert len(r._repr_html_()) < 30_000
    data = profiler(["true"], ["task-clock"] * 30).run()
    assert len(ElementTree.fromstring(data._repr_html_()).findall(".//th")) == 24
    data._facts().problems += [f"problem {number} " * 200 for number in range(100)]
    assert len(data._repr_html_()) < 60_000
    assert "more notes" in data._repr_html_()


def test_events_are_listed_with_the_reasons_for_the_others():
    events = list_events()
    tree = shown(events)
    names = [row[0].text for row in tree.findall(".//tbody/tr")]
    usable = [e.name for e in events if e.supported or any(m.supported for m in e.unit_masks)]
    assert names == usable[:50]
    for reason in {event.reason for event in events if event.name not in usable}:
        assert " ".join(reason.split()) in " ".join(words(tree))


def test_a_figure_is_shown_once_whether_or_not_it_is_the_value_of_its_cell(tmp_path):
    code = """
        from IPython.core.interactiveshell import InteractiveShell
        class Shell(InteractiveShell):
            def enable_gui(self, gui=None): pass
        shell, images = Shell.instance(), []
        shell.display_formatter.active_types = shell.display_formatter.format_types
        shell.display_pub.publish = lambda data, **rest: images.append("image/png" in data)
        shell.displayhook.write_format_data = lambda data, md: images.append("image/png" in data)
        shell.displayhook.write_output_prompt = lambda: None
        shell.run_cell("import profiler; data = profiler.profiler(['true'], ['task-clock']).run()")
        for cell in "data.plot()", "figure = data.plot()", "figure":
            images.clear()
            shell.run_cell(cell, store_history=True).raise_error()
            print(images)
    """
    env = ["env", "MPLBACKEND=module://matplotlib_inline.backend_inline", f"IPYTHONDIR={tmp_path}"]
    assert output_of([*env, *python(code)]).split() == ["[True]"] * 3
