// The span that is selected, and sums over it. Times are nanoseconds from the start of the axis.

/** Undoes `differences` of digest.py. */
function accumulated(steps) {
  let sum = 0;
  return Float64Array.from(steps, (step) => (sum += step));
}

class Span {
  constructor(timeline) {
    this.timeline = timeline;
    this.length = timeline.length;
    /** Figures are known between multiples of this. */
    this.grain = Math.max(timeline.slice, timeline.series.length ? timeline.bin : 0);
    this.unit = unitFor((timeline.start + timeline.length) / 2);
    this.listeners = [];
    this.select(0, this.length);
  }

  /** `left` and `right` are what is drawn. `from` and `to` lie on the grain, and around those. */
  select(left, right) {
    const width = Math.min(Math.max(Math.round(right - left), 100), this.length);
    this.left = Math.min(Math.max(Math.round(left), 0), this.length - width);
    this.right = this.left + width;
    this.isWhole = width === this.length;
    this.from = Math.floor(this.left / this.grain) * this.grain;
    const isToEnd = this.right === this.length;
    this.to = isToEnd ? Infinity : Math.ceil(this.right / this.grain) * this.grain;
    for (const listener of this.listeners) listener();
  }

  reset() {
    this.select(0, this.length);
  }

  zoom(factor, centre = (this.left + this.right) / 2) {
    this.select(centre - (centre - this.left) * factor, centre + (this.right - centre) * factor);
  }

  move(widths) {
    const distance = (this.right - this.left) * widths;
    this.select(this.left + distance, this.right + distance);
  }

  get end() {
    return Math.min(this.to, this.length);
  }

  /** The number that the axis shows for a time, and back. */
  shown(time) {
    return (this.timeline.start + time) / this.unit.size;
  }

  timeOf(shown) {
    return shown * this.unit.size - this.timeline.start;
  }

  /** With as many decimals as multiples of `grain` need. */
  moment(time, grain) {
    let decimals = Math.round(Math.log10(this.unit.size));
    for (let step = 10; decimals > 0 && grain % step === 0; step *= 10) decimals--;
    return `${fixed(this.shown(time), decimals)} ${this.unit.name}`;
  }

  get title() {
    if (this.isWhole) return "whole run";
    return `${this.moment(this.from, this.grain)} to ${this.moment(this.end, this.grain)}`;
  }

  /** What a part of the page says of itself. Some have no figures for a span. */
  scope(follows) {
    return follows || this.isWhole ? this.title : "whole run, whatever is selected";
  }

  /** The own and the total amount and the number of times, for each of `count` rows. */
  sums(count, cells) {
    const [own, total, times] = [0, 1, 2].map(() => new Float64Array(count));
    const [first, end] = [this.from / this.timeline.slice, this.to / this.timeline.slice];
    for (let at = 0, row = 0, slice = 0; at < cells.rows.length; at++) {
      row += cells.rows[at];
      slice += cells.slices[at];
      if (slice < first || slice >= end) continue;
      own[row] += cells.own[at];
      total[row] += cells.total[at] ?? 0;
      times[row] += cells.times[at];
    }
    return { own, total, times };
  }

  /** Each rank's time within the span in an MPI call that never returned. */
  stuckCalls() {
    return this.timeline.stuck.map((call) => ({
      ...call,
      time: Math.max(Math.min(call.end, this.to) - Math.max(call.begin, this.from), 0),
    }));
  }

  /** An event's count, and the most by which rows across the edges can make it wrong. Null if it
   * was not counted in the span. */
  count(series) {
    const first = this.from / this.timeline.bin;
    const end = Math.min(this.to / this.timeline.bin, series.counts.length);
    if (series.mean.slice(first, end).every((rate) => rate === null)) return null;
    const value = series.counts.slice(first, end).reduce((sum, count) => sum + count, 0);
    const rounding = Math.abs(value) * 1e-6;
    return { value, doubt: series.doubts[first] + (series.doubts[end] ?? 0) + rounding };
  }
}

/** The bar that stays in sight, says what is selected, and changes it without a mouse. */
function spanControls(span) {
  const status = element("div", { id: "span", role: "status" });
  const field = (id) => element("input", { id, type: "number", step: "any", onchange: typed });
  const [from, to] = [field("from"), field("to")];
  const step = (text, label, action) => button(text, action, { "aria-label": label, title: label });
  const reset = button("Reset", () => span.reset(), { id: "reset" });

  /** If the other end is then on the wrong side, it goes to that of the run. */
  function typed({ target }) {
    const time = Math.min(Math.max(span.timeOf(target.valueAsNumber), 0), span.length);
    if (target === from && time < span.length) {
      span.select(time, time < span.right ? span.right : span.length);
    } else if (target === to && time > 0) span.select(time > span.left ? span.left : 0, time);
    else update();
  }

  function update() {
    const decimals = Math.ceil(3 - Math.log10((span.right - span.left) / span.unit.size));
    const rounded = (time) => Number(span.shown(time).toFixed(Math.max(decimals, 0)));
    [from.value, to.value] = [rounded(span.left), rounded(span.right)];
    reset.disabled = span.isWhole;
    const detail = span.isWhole
      ? "Drag across the timeline to select a span."
      : `The figures' edges are rounded outwards to ${duration(span.grain)}.`;
    status.replaceChildren(
      element("strong", {}, span.isWhole ? "Whole run" : span.title),
      " ",
      element("span", { class: "scope" }, detail),
    );
  }

  span.listeners.push(update);
  return element(
    "section",
    { id: "controls", class: "bar", "aria-label": "Selected span" },
    status,
    element("label", {}, "from ", from),
    element("label", {}, "to ", to, ` ${span.unit.name}`),
    element(
      "span",
      { class: "buttons" },
      step("+", "Zoom in", () => span.zoom(0.5)),
      step("−", "Zoom out", () => span.zoom(2)),
      step("←", "Earlier", () => span.move(-0.5)),
      step("→", "Later", () => span.move(0.5)),
      reset,
    ),
  );
}
