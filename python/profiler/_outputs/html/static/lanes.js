// Regions, calls and MPI calls as tracks of the timeline. They are drawn on a canvas, as there may
// be a hundred thousand bars.

const LEGEND_HUES = [212, 28, 140, 330, 52, 268, 178, 2, 88, 300];
const ROW_HEIGHT = 16;

/** Undoes `_row` of timeline.py. */
function unpackedBars(row) {
  let end = 0;
  return row.names.map((name, at) => {
    const begin = end + row.gaps[at];
    end = begin + row.lengths[at];
    const busy = row.lengths[at] - row.idle[at];
    return { begin, end, busy, name, longest: row.longest[at], visits: row.visits[at] };
  });
}

/** The index of the first bar that has not ended before `time`. */
function firstBar(bars, time) {
  let [low, high] = [0, bars.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (bars[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The names that take the most time, which get the colours that are easiest to tell apart. */
function leadingNames(lanes) {
  const times = new Map();
  for (const bar of lanes.flatMap((lane) => lane.rows.flat())) {
    times.set(bar.name, (times.get(bar.name) ?? 0) + bar.busy);
  }
  return [...times.keys()].sort((a, b) => times.get(b) - times.get(a)).slice(0, LEGEND_HUES.length);
}

/** Ranks share a track, but for their calls. Any other thread has its own. */
function laneTracks(group, span, names) {
  const lanes = group.lanes.map(({ title, rows }) => ({ title, rows: rows.map(unpackedBars) }));
  const leaders = group.kind === "calls" ? [] : leadingNames(lanes);
  const kind = group.kind[0].toUpperCase() + group.kind.slice(1);
  const track = (title, own) => new LaneTrack(title, own, group, leaders, span, names);
  if (group.kind !== "calls" && lanes.length && lanes.every((l) => l.title.startsWith("rank"))) {
    return [track(`${kind} by rank`, lanes)];
  }
  return lanes.map((lane) => track(`${kind}, ${lane.title}`, [{ ...lane, isAlone: true }]));
}

class LaneTrack {
  constructor(title, lanes, { kind, grain }, leaders, span, names) {
    Object.assign(this, { title, kind, grain, leaders, span, names });
    this.rows = lanes.flatMap((lane) => lane.rows.map((bars, depth) => ({ lane, bars, depth })));
    const fitting = Math.max(1, Math.floor(400 / this.rows.length));
    this.rowHeight = kind === "calls" ? ROW_HEIGHT - 2 : Math.min(ROW_HEIGHT, fitting);
  }

  /** A thread's calls take only as many rows as they have in view. */
  get height() {
    const { left, right } = this.span;
    const isInView = ({ bars }) => bars[firstBar(bars, left)]?.begin <= right;
    const rows = this.kind === "calls" ? this.rows.findLastIndex(isInView) + 1 : this.rows.length;
    return Math.max(rows, 1) * this.rowHeight;
  }

  colourOf(name, lightness) {
    const place = this.leaders.indexOf(name);
    if (place >= 0) return `hsl(${LEGEND_HUES[place]} 68% ${lightness})`;
    const text = this.names[name];
    const ofCall = text.startsWith("MPI_") ? "mpi" : "own";
    return colourOf(text, this.kind === "calls" ? ofCall : "other", lightness);
  }

  remarks() {
    if (this.rows[0].lane.isAlone) return [];
    return this.leaders.map((name) => {
      const style = `background: ${this.colourOf(name, "var(--bar-light)")}`;
      const patch = element("i", { style });
      return element("span", {}, patch, this.names[name]);
    });
  }

  /** `area` has the left edge, the top and the width, in pixels. */
  draw(pen, area) {
    const [lightness, ink, faint] = ["bar-light", "bar-text", "faint"].map(colour);
    const known = new Map();
    const fillOf = (name) => {
      if (!known.has(name)) known.set(name, this.colourOf(name, lightness));
      return known.get(name);
    };
    let freeFrom = -Infinity;
    this.rows.forEach(({ lane, bars, depth }, index) => {
      const top = area.top + index * this.rowHeight;
      this.drawRow(pen, bars, { ...area, top }, fillOf, ink);
      if (lane.isAlone || depth > 0 || top < freeFrom) return;
      pen.fillStyle = faint;
      pen.textAlign = "right";
      const room = area.left - 4;
      pen.fillText(lane.title.split(",")[0], room, top + this.rowHeight / 2, room);
      pen.textAlign = "left";
      freeFrom = top + (this.rowHeight < 12 ? 24 : 0);
    });
  }

  /** Bars within one pixel become one. The more of it is idle, the paler a bar is. */
  drawRow(pen, bars, { left, top, width }, fillOf, ink) {
    const { span } = this;
    const scale = width / (span.right - span.left);
    const height = this.rowHeight - (this.rowHeight > 4 ? 1 : 0);
    const paint = (x, size, name, share) => {
      pen.globalAlpha = 0.25 + 0.75 * Math.min(share, 1);
      pen.fillStyle = fillOf(name);
      pen.fillRect(left + x, top, size, height);
      pen.globalAlpha = 1;
    };
    let pixel = null;
    const flush = () => pixel && paint(pixel.x, 1, pixel.bar.name, pixel.busy * scale);
    for (let at = firstBar(bars, span.left); bars[at]?.begin <= span.right; at++) {
      const bar = bars[at];
      const x = Math.floor(Math.max(bar.begin - span.left, 0) * scale);
      const size = Math.floor((Math.min(bar.end, span.right) - span.left) * scale) - x;
      if (pixel?.x !== x) {
        flush();
        pixel = null;
      }
      if ((bar.end - bar.begin) * scale < 1 || size < 1) {
        pixel ??= { x, bar, busy: 0 };
        pixel.busy += bar.busy;
        if (bar.busy > pixel.bar.busy) pixel.bar = bar;
        continue;
      }
      const gap = size > 4 && bar.visits === 1 ? 1 : 0;
      paint(x, size - gap, bar.name, bar.busy / (bar.end - bar.begin));
      if (size > 30 && height > 11) {
        const more = bar.visits > 1 ? ` and ${fixed(bar.visits - 1)} more` : "";
        const room = Math.floor((size - 6) / 6.4);
        // Where room is short, a function's own name says more than its module does.
        const name = this.names[bar.name];
        const isBare = this.kind === "calls" && name.length > room;
        const text = (isBare ? name.replace(/^[\w.:]+:/, "") : name) + more;
        pen.fillStyle = ink;
        const clipped = text.length > room ? `${text.slice(0, room - 1)}…` : text;
        pen.fillText(clipped, left + x + 3, top + height / 2 + 0.5, size - 6);
      }
    }
    flush();
  }

  /** The bar at `time`, or else the nearest one within `reach`. */
  barAt(time, y, reach) {
    const bars = this.rows[Math.floor(y / this.rowHeight)]?.bars ?? [];
    const next = firstBar(bars, time);
    const distance = (bar) => Math.max(bar.begin - time, time - bar.end, 0);
    const near = [bars[next], bars[next - 1]].filter((bar) => bar && distance(bar) <= reach);
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  describe(time, y, reach) {
    const bar = this.barAt(time, y, reach);
    if (!bar) return null;
    const where = this.rows[Math.floor(y / this.rowHeight)].lane.title;
    const length = bar.end - bar.begin;
    const start = this.span.moment(bar.begin, 10 ** Math.max(0, String(length).length - 3));
    const when = `${duration(length)} from ${start}, ${where}`;
    if (bar.visits === 1) return [this.names[bar.name], when];
    return [
      `${fixed(bar.visits)} short ${this.kind === "regions" ? "entries" : "calls"}, drawn as one`,
      `the longest: ${this.names[bar.name]}, ${duration(bar.longest)}`,
      `together ${duration(bar.busy)} of ${when}`,
    ];
  }
}
