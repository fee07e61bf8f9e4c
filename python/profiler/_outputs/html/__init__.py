"""A recording as one page that works offline. See docs/html.md.

workload/export/html reduces it, the modules here shape that for the page, and static/ draws it.
"""

from __future__ import annotations

from profiler._base.progress import Work
from profiler._counters import summary_text
from profiler._outputs.exports.drafts import new_file
from profiler._outputs.html import page
from profiler._outputs.html.axis import Axis
from profiler._outputs.html.digest import Content, reduce
from profiler._outputs.html.flames import flames
from profiler._outputs.html.names import Names
from profiler._outputs.html.ranks import ranks
from profiler._outputs.html.summary import StackFacts, summary
from profiler._outputs.html.tables import tables
from profiler._outputs.html.timeline import stuck_calls, timeline
from profiler._recordings.recording import Recording, opened


def write_html(source: str | Recording, path: str) -> tuple[int, bool]:
    """Returns the size of the page, and whether the recording is complete."""
    library = page.chart_library()
    with new_file(path) as file:
        with Work("Adding up"):
            recording = opened(source, differences=False, keeps_rows=False)
            stacks = StackFacts.of(recording)
            axis = Axis(recording, stacks.last_ns if stacks else 0)
        with Work("Reducing"):
            digest, rank_ids = reduce(recording, axis)
        with Work("Writing the page"):
            names, stuck, slices = Names(), stuck_calls(recording, axis), digest["slices"]
            figures, notes = tables(recording, slices, names, stacks)
            content: Content = {
                "summary": summary(recording, digest["rows"], stacks, notes),
                "timeline": timeline(recording, digest, axis, names, stuck),
                "flames": list(flames(recording, slices, names)),
                "tables": figures,
                "ranks": ranks(recording, slices["ranks"], rank_ids),
            }
            size = file.write(page.render(summary_text.subject(recording), content, names, library))
    return size, recording.complete
