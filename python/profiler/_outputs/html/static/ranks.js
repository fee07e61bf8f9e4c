// How the ranks differ, and the matrix of their messages.

const RANK_CHART_HEIGHT = 280;
const MOST_BARS = 200;
const MATRIX_TITLES = { bytes: "bytes", messages: "messages", late: "seconds for late senders" };

/** Draws a chart whose tooltip is ours. `describe` takes one of plotly's points. */
function drawWithTip(plot, traces, layout, describe) {
  const isNew = !plot.layout;
  const size = { width: plot.clientWidth, height: RANK_CHART_HEIGHT, dragmode: false };
  const quiet = traces.map((trace) => ({ ...trace, hoverinfo: "none" }));
  Plotly.react(plot, quiet, plotLayout({ ...size, ...layout }), PLOT_OPTIONS);
  if (!isNew) return;
  plot.on("plotly_hover", ({ event, points }) => showTip(event, describe(points[0])));
  plot.on("plotly_unhover", hideTip);
}

function rankAxis(title, count, more = {}) {
  const ticks = count <= 12 ? { dtick: 1 } : {};
  return plotAxis({ title: { text: title, standoff: 6 }, showgrid: false, ...ticks, ...more });
}

class Imbalance {
  constructor(content, span) {
    Object.assign(this, { content, span, figure: content.figures[0] });
  }

  part() {
    const { figures } = this.content;
    this.scope = element("span", { class: "scope" });
    this.plot = element("div", { id: "imbalance-plot" });
    this.spread = element("p", { id: "spread", class: "hint" });
    const choice = chooser("Figure by rank", figures.map(({ title }) => title), (at) => {
      this.figure = figures[at];
      this.draw();
    });
    this.span.listeners.push(() => this.draw());
    const title = element("h3", {}, "Imbalance", this.scope);
    const head = element("div", { class: "bar" }, title, choice);
    return element("div", {}, head, this.plot, this.spread);
  }

  values() {
    const { figure, span } = this;
    const { numbers } = this.content;
    if (span.isWhole || !figure.cells) return figure.values;
    const { own } = span.sums(numbers.length, figure.cells);
    for (const { rank, name, time } of span.stuckCalls()) {
      if (!/^MPI_(Init|Init_thread|Finalize)$/.test(name)) own[numbers.indexOf(rank)] += time;
    }
    return figure.values.map((whole, at) => (whole === null ? null : own[at] / 1e9));
  }

  draw() {
    const { numbers, hosts } = this.content;
    const values = this.values();
    const known = values.filter((value) => value !== null);
    const mean = known.reduce((sum, value) => sum + value, 0) / known.length;
    const sorted = Float64Array.from(known).sort();
    const [least, most] = [sorted[0], sorted.at(-1)];
    const imbalance = mean > 0 && most > least ? most / mean - 1 : 0;
    const show = FORMATS[this.figure.kind];
    this.scope.textContent = this.span.scope(this.figure.cells);
    this.spread.textContent = known.length
      ? `Imbalance ${fixed(imbalance * 100, 1)}%, which is the maximum over the mean (dashed), ` +
        `less 1. Minimum ${show(least)}, mean ${show(mean >= 1e4 ? Math.round(mean) : mean)}, ` +
        `maximum ${show(most)} on rank ${numbers[values.indexOf(most)]}.`
      : "This is not known for any rank.";

    const style = numbers.length <= MOST_BARS
      ? { type: "bar", marker: { color: colour("accent") } }
      : { mode: "lines", line: { shape: "hvh", width: 1, color: colour("accent") } };
    const dashes = { color: colour("warn"), width: 1.5, dash: "dash" };
    const meanLine = { xref: "paper", x0: 0, x1: 1, y0: mean, y1: mean, line: dashes };
    const layout = {
      margin: { l: 50, r: 8, t: 10, b: 38 },
      hovermode: "x",
      xaxis: rankAxis("rank", numbers.length, { showspikes: false }),
      yaxis: plotAxis({ rangemode: "tozero", exponentformat: "SI" }),
      shapes: known.length ? [{ type: "line", ...meanLine }] : [],
    };
    drawWithTip(this.plot, [{ x: numbers, y: values, ...style }], layout, ({ pointIndex, y }) => [
      [`rank ${numbers[pointIndex]}`, hosts[pointIndex]].filter(Boolean).join(" on "),
      `${this.figure.title}: ${FORMATS[this.figure.kind](y)}`,
    ]);
  }
}

class Matrix {
  constructor(content, span) {
    Object.assign(this, { content, span, figure: "bytes" });
  }

  part() {
    const { figures, block } = this.content;
    const keys = Object.keys(MATRIX_TITLES).filter((key) => figures[key]);
    this.scope = element("span", { class: "scope" });
    this.plot = element("div", { id: "matrix-plot" });
    const choice = chooser("Figure of the matrix", keys.map((key) => MATRIX_TITLES[key]), (at) => {
      this.figure = keys[at];
      this.draw();
    });
    this.span.listeners.push(() => this.draw());
    const blocks = block > 1 ? ` A cell adds up ${block} by ${block} ranks.` : "";
    return element(
      "div",
      {},
      element("div", { class: "bar" }, element("h3", {}, "From rank to rank", this.scope), choice),
      this.plot,
      element("p", { class: "hint" }, `Point-to-point messages. An empty cell had none.${blocks}`),
    );
  }

  describe({ pointIndex: [row, column] }) {
    const { figures, block, size } = this.content;
    const ranks = (at) =>
      block > 1 ? `ranks ${at * block}-${Math.min((at + 1) * block, size) - 1}` : `rank ${at}`;
    const [bytes, messages, late] = Object.keys(MATRIX_TITLES).map((key) =>
      figures[key] ? figures[key][row][column] : null,
    );
    return [
      `${ranks(row)} to ${ranks(column)}`,
      messages ? `${plural(messages, "message")}, ${plural(bytes, "byte")}` : "no messages",
      late > 0 && `the receiver waited ${duration(late * 1e9)} for late sends`,
    ];
  }

  draw() {
    const { figures, block, size } = this.content;
    this.scope.textContent = this.span.scope(false);
    const place = (block - 1) / 2;
    const trace = {
      type: "heatmap",
      z: figures[this.figure],
      ...{ x0: place, y0: place, dx: block, dy: block, zmin: 0 },
      ...(size <= 32 ? { xgap: 1, ygap: 1 } : {}),
      zmax: Math.max(...figures[this.figure].flat()) || 1,
      colorscale: [[0, colour("band")], [1, colour("accent")]],
      colorbar: { thickness: 10, outlinewidth: 0, exponentformat: "SI" },
    };
    const layout = {
      margin: { l: 50, r: 8, t: 10, b: 38 },
      plot_bgcolor: colour("page"),
      xaxis: rankAxis("receiver", size, { constrain: "domain" }),
      yaxis: rankAxis("sender", size, { autorange: "reversed", constrain: "domain" }),
    };
    drawWithTip(this.plot, [trace], layout, (point) => this.describe(point));
  }
}

function ranksSection(content, span) {
  const parts = [
    content.numbers.length > 1 && new Imbalance(content, span).part(),
    content.matrix && new Matrix(content.matrix, span).part(),
  ];
  const body = element("div", { class: "pair" }, parts);
  return element("section", { id: "ranks" }, element("h2", {}, "Ranks"), body);
}
