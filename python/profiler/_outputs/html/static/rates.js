// An event's rate as a track of the timeline: a line for the mean, and a band from the lowest row
// to the highest.

class RateTrack {
  constructor(series, span) {
    this.series = series;
    this.span = span;
    this.title = series.name;
    this.height = 64;
  }

  /** Joins the bins in view into steps of about two pixels. A step without a count is null. */
  reduce(pixels) {
    const { mean, low, high } = this.series;
    const { bin, length } = this.span.timeline;
    const size = Math.max(1, Math.round((2 * (this.span.right - this.span.left)) / bin / pixels));
    this.stepLength = size * bin;
    this.firstStep = Math.floor(this.span.left / this.stepLength);
    this.steps = [];
    for (let first = this.firstStep * size; first * bin < this.span.right; first += size) {
      const end = Math.min((first + size) * bin, length);
      const step = { begin: first * bin, end, mean: 0, low: Infinity, high: -Infinity };
      let counted = 0;
      for (let at = first; at < Math.min(first + size, mean.length); at++) {
        if (mean[at] === null) continue;
        step.mean += (mean[at] - step.mean) / ++counted;
        step.low = Math.min(step.low, low[at]);
        step.high = Math.max(step.high, high[at]);
      }
      this.steps.push(counted ? step : null);
    }
  }

  /** The steps, in stretches without a gap. */
  stretches() {
    const found = [[]];
    for (const step of this.steps) {
      if (step) found.at(-1).push(step);
      else if (found.at(-1).length) found.push([]);
    }
    return found.filter((stretch) => stretch.length);
  }

  traces(yaxis, withPeaks) {
    const edge = (steps, figure) =>
      steps.flatMap((step) =>
        [step.begin, step.end].map((time) => [this.span.shown(time), step[figure]]),
      );
    const trace = (outline, style) => {
      const points = this.stretches().flatMap((steps) => [...outline(steps), [null, null]]);
      const [x, y] = [0, 1].map((axis) => points.map((point) => point[axis]));
      return { type: "scatter", mode: "lines", hoverinfo: "skip", x, y, yaxis, ...style };
    };
    const band = trace((steps) => [...edge(steps, "high"), ...edge(steps, "low").reverse()], {
      fill: "toself",
      fillcolor: colour("band"),
      line: { width: 1, color: colour("band"), simplify: false },
      visible: withPeaks,
    });
    const line = { width: 1.4, color: colour("accent"), simplify: false };
    return [band, trace((steps) => edge(steps, "mean"), { line })];
  }

  highest(figure) {
    return this.steps.reduce((most, step) => Math.max(most, step?.[figure] ?? 0), 0);
  }

  lowest() {
    return this.steps.reduce((least, step) => Math.min(least, step?.low ?? 0), 0);
  }

  rate(value) {
    const [number, { unit }] = [brief(value), this.series];
    return unit === "/s" && /[a-z]$/i.test(number) ? number + unit : `${number} ${unit}`;
  }

  remarks() {
    if (!this.steps.some(Boolean)) return [element("span", {}, "not counted here")];
    const perRank = this.span.timeline.ranks > 1 ? "per rank, " : "";
    return [element("span", {}, `${perRank}peak ${this.rate(this.highest("high"))}`)];
  }

  describe(time) {
    const step = this.steps[Math.floor(time / this.stepLength) - this.firstStep];
    if (!step) return [this.title, "not counted here"];
    const [mean, low, high] = [step.mean, step.low, step.high].map((value) => this.rate(value));
    const [begin, end] = [step.begin, step.end].map((t) => this.span.moment(t, this.stepLength));
    return [this.title, mean, low !== high && `rows from ${low} to ${high}`, `${begin} to ${end}`];
  }
}
