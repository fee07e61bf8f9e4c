// Tables that can be sorted and filtered, and that follow the span. A cell is a value, or a pair
// of what to sort by and what to show.

const FIRST_ROWS = 12;
const MORE_ROWS = 200;

function valueOf(cell) {
  return Array.isArray(cell) ? cell[0] : cell;
}

function isWords(column) {
  return column.kind === "name" || column.kind === "text";
}

class Table {
  /** `flame` may be null. */
  constructor(content, span, names, flame) {
    Object.assign(this, { content, span, flame });
    for (const row of content.rows) {
      content.columns.forEach(({ kind }, at) => kind === "name" && (row[at] = names[row[at]]));
    }
    const isUsed = (column, at) => !isWords(column) || content.rows.some((row) => row[at] !== "");
    this.used = content.columns.filter(isUsed);
    this.order = content.columns[content.order];
    this.isRising = false;
    this.limit = FIRST_ROWS;
    this.follows = Boolean(content.cells) || content.id === "events";
  }

  section() {
    const { id, title, rows } = this.content;
    this.scope = element("span", { class: "scope" });
    this.filter = element("input", {
      type: "search",
      placeholder: "Filter",
      "aria-label": `Filter: ${title}`,
      hidden: rows.length <= FIRST_ROWS,
      oninput: () => this.draw(),
    });
    this.table = element("table", { "aria-label": title });
    this.more = button("Show more", () => {
      this.limit += MORE_ROWS;
      this.draw();
    });
    this.hint = element("p", { class: "hint" });
    this.span.listeners.push(() => this.update());
    return element(
      "section",
      { id },
      element("div", { class: "bar" }, element("h2", {}, title, this.scope), this.filter),
      element("div", { class: "scroller" }, this.table),
      element("div", { class: "bar foot" }, this.more, this.hint),
    );
  }

  update() {
    const { content, span } = this;
    const isWhole = span.isWhole || !this.follows;
    this.scope.textContent = span.scope(this.follows);
    this.columns = this.used.filter((column) => isWhole || column.figure);
    this.remarks = [];
    if (isWhole) this.rows = content.rows;
    else this.rows = content.id === "events" ? this.eventRows() : this.spanRows();
    if (!isWhole && this.columns.some(({ title }) => title === "calls")) {
      this.remarks.push("Calls are those that began in the span.");
    }
    if (!isWhole && content.id !== "events" && this.columns.length < this.used.length) {
      this.remarks.push("The other columns are known only for the whole run.");
    }
    if (content.more > 0) {
      this.remarks.push(`${fixed(content.more)} lighter ones are only in: perfloom report -n 0`);
    }
    this.draw();
  }

  /** Those that had anything in the span. */
  spanRows() {
    const { id, rows, columns, cells } = this.content;
    const sums = this.span.sums(rows.length, cells);
    for (const call of id === "mpi" ? this.span.stuckCalls() : []) {
      sums.own[rows.findIndex(([name]) => name === call.name)] += call.time;
    }
    const tree = id === "sampled" && this.flame.trees.find((one) => one.id === "samples");
    const weights = tree ? this.span.sums(tree.names.length, tree.cells).own : [];
    const weight = weights.reduce((sum, own) => sum + own, 0);
    const divisors = { count: 1, seconds: 1e9, share: weight };
    const cell = (row, at) => ({ kind, figure }, place) =>
      sums[figure] ? sums[figure][at] / divisors[kind] : row[place];
    return rows
      .map((row, at) => columns.map(cell(row, at)))
      .filter((_, at) => sums.own[at] || sums.total[at] || sums.times[at]);
  }

  eventRows() {
    const { span, content } = this;
    const seconds = (span.end - span.from) / 1e9;
    const series = content.rows.map(([name]) => span.timeline.series.find((s) => s.name === name));
    const counts = series.map((one) => (one ? span.count(one) : null));
    for (const { name, inputs, factor } of content.metrics) {
      const [above, below = { value: seconds, doubt: 0 }] = inputs.map((input) => counts[input]);
      if (!above || !below || below.value <= below.doubt) continue;
      const value = (above.value * factor) / below.value;
      const most = ((above.value + above.doubt) * factor) / (below.value - below.doubt);
      this.remarks.push(`${name}: ${doubtful(value, most - value)}.`);
    }
    this.remarks.push("± is the most that the rows across the span's edges can change.");
    return content.rows.map(([name, total, unit, , status], at) => {
      if (!counts[at]) {
        const why = series[at] ? "no rows with a count" : "known only for the whole run";
        return [name, [null, valueOf(total) === null ? status : why], unit, null];
      }
      const { value, doubt } = counts[at];
      const mark = status === "estimated" ? "~" : "";
      const isExact = doubt < 0.5 && Number.isInteger(total);
      const text = isExact ? fixed(value) : doubtful(value, doubt);
      const rate = value / seconds;
      const rateText = doubtfulRate(rate, isExact ? 0 : doubt / seconds);
      return [name, [value, mark + text], unit, [rate, mark + rateText]];
    });
  }

  /** As chosen, or as at first while a span hides the chosen column. */
  get sorting() {
    const { content, order, isRising } = this;
    if (this.columns.includes(order)) return { order, isRising };
    return { order: content.columns[content.order], isRising: false };
  }

  sortBy(column) {
    const { order, isRising } = this.sorting;
    this.isRising = column === order ? !isRising : isWords(column);
    this.order = column;
    this.draw();
    this.table.querySelector("th[aria-sort] button").focus();
  }

  /** What is missing comes last, whichever way. */
  sorted(rows, order, isRising) {
    const at = this.content.columns.indexOf(order);
    return [...rows].sort((one, other) => {
      const [a, b] = [valueOf(one[at]), valueOf(other[at])];
      if (a === null || b === null) return (a === null) - (b === null);
      return ((a > b) - (a < b)) * (isRising ? 1 : -1);
    });
  }

  /** The cells of the column that is sorted by are underlined in proportion to `largest`. */
  cell(row, column, largest) {
    const at = this.content.columns.indexOf(column);
    const [cell, value] = [row[at], valueOf(row[at])];
    if (isWords(column)) {
      const { flame } = this.content;
      const isLink = at === 0 && flame && this.flame;
      const link = isLink && button(cell, () => this.flame.find(flame, cell));
      return element("td", { class: "words", title: cell }, link || cell);
    }
    const text = Array.isArray(cell) ? cell[1] : value === null ? "-" : FORMATS[column.kind](value);
    if (value === null) return element("td", { class: "missing" }, text);
    const bar = largest > 0 && { class: "sorted", style: `--part: ${(100 * value) / largest}%` };
    return element("td", bar || {}, text);
  }

  draw() {
    const { content, columns } = this;
    const { order, isRising } = this.sorting;
    const query = this.filter.value.toLowerCase();
    const has = (cell) => typeof cell === "string" && cell.toLowerCase().includes(query);
    let rows = this.rows.filter((row) => row.some(has));
    if (order) rows = this.sorted(rows, order, isRising);
    const place = content.columns.indexOf(order);
    const hasBars = order && content.id !== "events" && order.kind !== "id" && !isWords(order);
    const largest = hasBars ? Math.max(...rows.map((row) => valueOf(row[place]))) : 0;

    const direction = isRising ? "ascending" : "descending";
    const heading = (column) =>
      element(
        "th",
        { class: isWords(column) && "words", "aria-sort": column === order && direction },
        button(column.title, () => this.sortBy(column)),
      );
    const line = (row) =>
      element("tr", {}, columns.map((one) => this.cell(row, one, one === order ? largest : 0)));
    this.table.replaceChildren(
      element("thead", {}, element("tr", {}, columns.map(heading))),
      element("tbody", {}, rows.slice(0, this.limit).map(line)),
    );
    this.more.hidden = rows.length <= this.limit;
    const none = query ? "Nothing matches." : "Nothing in this span.";
    const count = this.more.hidden ? "" : `${fixed(this.limit)} of ${fixed(rows.length)}.`;
    this.hint.textContent = [rows.length ? count : none, ...this.remarks].join(" ").trim();
  }
}
