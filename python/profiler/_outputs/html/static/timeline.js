// All tracks on one time axis. One plotly chart has the axis and the rates, and takes the dragging.
// The lanes are on a canvas that lies over its empty lower part.

const AXIS_HEIGHT = 24;
const HEADING_HEIGHT = 24;
const SHOWN_AT_FIRST = { rates: 8, regions: 8, MPI: 8, calls: 2 };

class Timeline {
  constructor(content, span, names) {
    this.content = content;
    this.span = span;
    this.withPeaks = true;
    const kinds = [
      ["rates", content.series.map((series) => new RateTrack(series, span))],
      ...content.groups.map((group) => [group.kind, laneTracks(group, span, names)]),
    ];
    for (const [kind, tracks] of kinds) {
      tracks.forEach((track, index) => (track.isShown = index < SHOWN_AT_FIRST[kind]));
    }
    this.tracks = kinds.flatMap(([, tracks]) => tracks);
  }

  section() {
    this.plot = element("div", { id: "plot" });
    this.canvas = element("canvas");
    this.headings = element("div", { id: "headings" });
    this.chart = element(
      "div",
      {
        id: "chart",
        tabindex: 0,
        role: "group",
        "aria-label": "Timeline. Plus and minus zoom, left and right move, and Escape resets.",
        onkeydown: (event) => this.press(event),
        onpointermove: (event) => showTip(event, event.buttons ? null : this.describe(event)),
        onpointerleave: hideTip,
        onclick: (event) => this.click(event),
      },
      [this.plot, this.canvas, this.headings],
    );
    this.chart.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    this.span.listeners.push(() => this.draw());
    const peaks = this.checkbox("Peaks", true, (isOn) => (this.withPeaks = isOn));
    const head = [element("h2", {}, "Timeline"), this.content.series.length > 0 && peaks];
    return element(
      "section",
      { id: "timeline" },
      element("div", { class: "bar" }, head, this.trackChooser()),
      this.chart,
      element("p", { class: "hint" }, [...this.hints(), ...this.content.notes].join(" ")),
    );
  }

  checkbox(title, checked, set) {
    const onchange = (event) => {
      set(event.target.checked);
      this.draw();
    };
    return element("label", {}, element("input", { type: "checkbox", checked, onchange }), title);
  }

  trackChooser() {
    this.trackCount = element("summary");
    const box = (track) => this.checkbox(track.title, track.isShown, (on) => (track.isShown = on));
    const boxes = element("div", {}, this.tracks.map(box));
    return element("details", { id: "tracks" }, this.trackCount, boxes);
  }

  *hints() {
    const { series, groups, bin, ranks } = this.content;
    const bars = groups.some((group) => group.lanes.length) ? "Click a bar to select it. " : "";
    yield `${bars}Ctrl and the wheel zoom, and a double click resets.`;
    if (series.length) {
      yield `Rates are kept in steps of ${duration(bin)}: the line is the mean, the band reaches ` +
        `from the lowest row to the highest${ranks > 1 ? " of any rank" : ""}, ` +
        "and a gap was not counted.";
    }
    for (const { kind, grain } of groups.filter((group) => group.grain)) {
      yield `Neighbouring ${kind === "MPI" ? "MPI calls" : kind} within ${duration(grain)} are ` +
        "drawn as one bar, in the colour of the longest. The paler it is, the more of it is idle.";
    }
  }

  draw() {
    const { span } = this;
    const width = this.chart.clientWidth;
    this.area = { left: 54, width: width - 54 - 8 };
    this.shown = this.tracks.filter((track) => track.isShown);
    this.trackCount.textContent = `${this.shown.length} of ${plural(this.tracks.length, "track")}`;
    let bottom = AXIS_HEIGHT;
    for (const track of this.shown) {
      track.top = bottom + HEADING_HEIGHT;
      bottom = track.top + track.height;
    }
    bottom = Math.max(bottom, AXIS_HEIGHT + 20);
    const height = bottom + 8;

    // The first y axis is empty and spans all tracks, so that a drag can start anywhere.
    const layout = plotLayout({
      width,
      height,
      margin: { l: this.area.left, r: 8, t: AXIS_HEIGHT, b: 8, autoexpand: false },
      dragmode: "zoom",
      hovermode: false,
      xaxis: plotAxis({
        range: [span.shown(span.left), span.shown(span.right)],
        fixedrange: false,
        side: "top",
        ticksuffix: ` ${span.unit.name}`,
        exponentformat: "none",
        nticks: Math.max(3, Math.floor(this.area.width / 90)),
        tickangle: 0,
      }),
      yaxis: { visible: false, fixedrange: true, range: [0, 1] },
    });
    const traces = [{ type: "scatter", x: [], y: [] }];
    const share = (y) => (bottom - y) / (bottom - AXIS_HEIGHT);
    this.shown.filter((track) => track instanceof RateTrack).forEach((track, index) => {
      track.reduce(this.area.width);
      traces.push(...track.traces(`y${index + 2}`, this.withPeaks));
      const highest = track.highest(this.withPeaks ? "high" : "mean") || 1;
      layout[`yaxis${index + 2}`] = plotAxis({
        domain: [share(track.top + track.height), share(track.top)],
        range: [track.lowest() - highest * 0.02, highest * 1.04],
        nticks: 4,
        exponentformat: "SI",
        minexponent: highest < 1 ? 9 : 2,
      });
    });
    Plotly.react(this.plot, traces, layout, { ...PLOT_OPTIONS, showAxisRangeEntryBoxes: false });
    if (!this.isListening) this.plot.on("plotly_relayout", (change) => this.dragged(change));
    this.isListening = true;
    this.drawLanes(width, height);
    this.headings.replaceChildren(...this.shown.map((track) => this.heading(track)));
  }

  heading(track) {
    const style = `left: ${this.area.left}px; top: ${track.top - 19}px`;
    return element("div", { style }, element("strong", {}, track.title), track.remarks());
  }

  drawLanes(width, height) {
    // Browsers refuse a canvas that is much taller.
    const ratio = Math.min(devicePixelRatio, 16000 / height);
    Object.assign(this.canvas, { width: width * ratio, height: height * ratio });
    const pen = this.canvas.getContext("2d");
    pen.scale(ratio, ratio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    for (const track of this.shown) track.draw?.(pen, { ...this.area, top: track.top });
  }

  dragged(change) {
    const { range } = this.plot.layout.xaxis;
    const ends = range.map((known, end) => change[`xaxis.range[${end}]`] ?? known);
    // plotly has yet to finish the drag.
    setTimeout(() => this.span.select(...ends.map((end) => this.span.timeOf(end))));
  }

  /** The track under the pointer, and where in it that is. */
  locate(event) {
    const box = this.chart.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left - this.area.left, event.clientY - box.top];
    const perPixel = (this.span.right - this.span.left) / this.area.width;
    const isInside = x >= 0 && x < this.area.width;
    const track = this.shown.find(({ top, height }) => isInside && y >= top && y < top + height);
    return { track, time: this.span.left + x * perPixel, y: y - track?.top, reach: 2 * perPixel };
  }

  describe(event) {
    const { track, time, y, reach } = this.locate(event);
    return track?.describe(time, y, reach);
  }

  /** plotly takes the mouse, and passes on only clicks that it has made itself, without a count. */
  click(event) {
    if (event.isTrusted) return;
    const isSecond = event.timeStamp - this.clickedAt < 400;
    this.clickedAt = event.timeStamp;
    const { track, time, y, reach } = this.locate(event);
    const bar = track?.barAt?.(time, y, reach);
    hideTip();
    if (isSecond) this.span.reset();
    else if (bar) this.span.select(bar.begin, bar.end);
  }

  turnWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.span.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.locate(event).time);
  }

  press(event) {
    const { span } = this;
    const action = {
      "+": () => span.zoom(0.5),
      "=": () => span.zoom(0.5),
      "-": () => span.zoom(2),
      ArrowLeft: () => span.move(-0.25),
      ArrowRight: () => span.move(0.25),
      Escape: () => span.reset(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
}
