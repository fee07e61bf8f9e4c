"""A report in Debian's Chromium, as a user works it."""

import contextlib
import os
import shutil

from mpi_helpers import unavailable
from playwright.sync_api import expect, sync_playwright

WIDE = {"width": 1200, "height": 1000}


@contextlib.contextmanager
def chromium(home):
    """It keeps its files in `home`, and can resolve no name."""
    path = shutil.which("chromium") or unavailable("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path,
            args=["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"],
            env={"PATH": os.environ["PATH"], "HOME": str(home)},
        )
        # All pages are tabs of one window, since each window costs as much as a page.
        yield browser.new_context(viewport=WIDE, offline=True)
        browser.close()


class Report:
    """`faults` gathers all that a page must never do."""

    def __init__(self, browser, path):
        self.faults = []
        self.page = page = browser.new_page()
        page.set_default_timeout(60_000)
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self._note(request.url, path.as_uri()))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-state]")
        assert not self.faults

    def _note(self, url, own):
        if url != own and not url.startswith("data:"):
            self.faults.append(f"a request for {url}")

    def text(self, selector):
        return " ".join(self.page.inner_text(selector).split())

    def wait_for(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text, timeout=60_000)

    def sections(self):
        return self.page.eval_on_selector_all("section", "all => all.map(one => one.id)")

    def rows(self, table):
        script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        return self.page.eval_on_selector_all(f"#{table} tbody tr", script)

    def frames(self, selector="button"):
        """Each one's width, in percent."""
        script = "all => all.map(one => [one.textContent, parseFloat(one.style.width)])"
        found = self.page.eval_on_selector_all(f"#frames {selector}", script)
        return {name: round(width) for name, width in found}

    def select(self, begin, end):
        for field, value in ("#from", begin), ("#to", end):
            self.page.fill(field, str(value))
            self.page.press(field, "Enter")

    def axis(self):
        return self.page.eval_on_selector("#plot", "plot => plot.layout.xaxis.range")

    def point(self, time, track, depth=0):
        """Where a time of the axis is on the screen, in the track whose title starts so."""
        self.page.locator("#chart").scroll_into_view_if_needed()
        area = self.page.locator("#plot .nsewdrag").first.bounding_box()
        title = self.page.locator("#headings > div", has_text=track).first.bounding_box()
        left, right = self.axis()
        x = area["x"] + area["width"] * (time - left) / (right - left)
        return x, title["y"] + 26 + 15 * depth

    def drag(self, begin, end, track):
        start, stop = self.point(begin, track), self.point(end, track)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*stop, steps=3)
        self.page.mouse.up()

    def hover(self, time, track, depth=0):
        self.page.mouse.move(*self.point(time, track, depth))
        self.page.wait_for_selector("#tip")
        return self.text("#tip")

    def is_painted(self, time, track):
        script = """(canvas, [x, y]) => {
            const { left, top } = canvas.getBoundingClientRect();
            const pen = new OffscreenCanvas(1, 1).getContext("2d");
            pen.drawImage(canvas, Math.round(left - x), Math.round(top - y));
            return pen.getImageData(0, 0, 1, 1).data[3] > 0;
        }"""
        return self.page.eval_on_selector("#chart canvas", script, self.point(time, track))
