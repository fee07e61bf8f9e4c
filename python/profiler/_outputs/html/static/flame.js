// The flame graph of the span, with callers above their callees. Node 0 is the root, and a parent
// comes before its children.

const FRAME_HEIGHT = 19;
const MOST_FRAMES = 4000;
const MOST_CALLERS = 12;

class Flame {
  constructor(trees, span, names) {
    Object.assign(this, { trees, span, names });
    for (const tree of trees) {
      tree.parents = accumulated(tree.parents);
      tree.children = tree.names.map(() => []);
      tree.parents.forEach((parent, node) => node && tree.children[parent].push(node));
    }
    this.tree = trees[0];
    this.root = 0;
  }

  section() {
    this.scope = element("span", { class: "scope" });
    this.found = element("span", { id: "found", class: "scope", role: "status" });
    const label = "Search the flame graph";
    const oninput = () => this.draw();
    this.query = element("input", { type: "search", "aria-label": label, oninput });
    this.query.placeholder = "Search";
    this.unzoom = button("Show all", () => this.zoom(0));
    this.switches = this.trees.map((tree) => button(tree.title, () => this.choose(tree.id)));
    const nodeOf = (event) => this.nodes.get(event.target);
    this.frames = element("div", {
      id: "frames",
      onclick: (event) => this.nodes.has(event.target) && this.zoom(nodeOf(event), true),
      onkeydown: (event) => this.press(event, nodeOf(event)),
      onpointermove: (event) =>
        showTip(event, this.nodes.has(event.target) && this.describe(nodeOf(event))),
      onpointerleave: hideTip,
    });
    this.hint = element("p", { class: "hint" });
    this.span.listeners.push(() => this.update());
    const switches = this.trees.length > 1 && element("span", { class: "buttons" }, this.switches);
    const title = element("h2", {}, "Flame graph", this.scope);
    return element(
      "section",
      { id: "flame" },
      element("div", { class: "bar" }, title, this.found, this.query, switches, this.unzoom),
      element("div", { id: "flame-window" }, this.frames),
      this.hint,
    );
  }

  choose(id) {
    const tree = this.trees.find((one) => one.id === id) ?? this.tree;
    if (tree !== this.tree) Object.assign(this, { tree, root: 0 });
    this.update();
  }

  /** For a click on a name in a table. */
  find(id, name) {
    this.query.value = name;
    this.root = 0;
    this.choose(id);
    this.query.focus();
    this.query.scrollIntoView();
  }

  update() {
    const { tree, span } = this;
    const sums = tree.cells && !span.isWhole ? span.sums(tree.names.length, tree.cells) : tree;
    [this.own, this.times] = [sums.own, Float64Array.from(sums.times)];
    this.total = Float64Array.from(sums.own);
    for (let node = this.total.length - 1; node > 0; node--) {
      this.total[tree.parents[node]] += this.total[node];
      if (tree.id === "samples") this.times[tree.parents[node]] += this.times[node];
    }
    while (this.root && !this.total[this.root]) this.root = tree.parents[this.root];
    this.scope.textContent = `${span.scope(tree.cells)}: ${this.amount(0)}`;
    this.switches.forEach((one, at) => one.setAttribute("aria-pressed", this.trees[at] === tree));
    const widths = tree.event ? `shares of ${tree.event}` : "elapsed time, added up over threads";
    const isOthers = (name, node) => this.total[node] && this.names[name] === "[others]";
    const others = " [others] stands for paths too light to keep; the table still counts them.";
    this.hint.textContent = this.total[0]
      ? `Callers are above their callees, and widths are ${widths}. ` +
        "Click a frame to zoom, and scroll for deep stacks." +
        (tree.names.some(isOthers) ? others : "")
      : `No ${tree.id === "samples" ? "stack was sampled" : "call was open"} in this span.`;
    this.draw();
  }

  amount(node) {
    if (this.tree.id === "samples") return plural(this.times[node], "sample");
    const calls = node ? `, ${plural(this.times[node], "call")} begun` : " in calls";
    return duration(this.total[node]) + calls;
  }

  describe(node) {
    const share = (amounts) => percent(amounts[node] / this.total[0]);
    const shares = `${share(this.total)} of all, ${share(this.own)} in itself`;
    return [this.names[this.tree.names[node]], shares, this.amount(node)];
  }

  zoom(node, takesFocus = false) {
    this.root = node;
    hideTip();
    this.draw();
    if (takesFocus) this.focus(node);
  }

  /** Which nodes match. A match within a match counts once in the share that is shown. */
  search() {
    const { tree } = this;
    const query = this.query.value.toLowerCase();
    const matches = tree.names.map(
      (name, node) => node > 0 && query !== "" && this.names[name].toLowerCase().includes(query),
    );
    const isWithin = [...matches];
    let sum = 0;
    tree.parents.forEach((parent, node) => {
      isWithin[node] ||= isWithin[parent];
      if (isWithin[node]) sum += this.own[node];
    });
    const outcome = sum ? `${percent(sum / this.total[0])} matches` : "no match";
    this.found.textContent = query && outcome;
    this.frames.classList.toggle("searched", query !== "");
    return matches;
  }

  /** The frames that are wide enough to see, row by row. Places are shares of the width. The rest
   * go to `crowds`, as a blank would pass for their caller's own time. */
  layOut(pixels) {
    const { tree, total, root } = this;
    const callers = [];
    for (let node = root; node; ) callers.unshift((node = tree.parents[node]));
    callers.splice(1, callers.length - MOST_CALLERS);
    const placed = [...callers, root].map((node, row) => ({ node, row, left: 0, width: 1 }));
    for (let at = callers.length; at < placed.length && placed.length < MOST_FRAMES; at++) {
      const { node, row } = placed[at];
      const wide = tree.children[node].filter((child) => total[child] * pixels >= 2 * total[root]);
      let { left } = placed[at];
      for (const child of wide.sort((a, b) => total[b] - total[a])) {
        placed.push({ node: child, row: row + 1, left, width: total[child] / total[root] });
        left += placed.at(-1).width;
      }
      const width = placed[at].left + placed[at].width - left - this.own[node] / total[root];
      if (width * pixels >= 2) this.crowds.push({ row: row + 1, left, width });
    }
    return placed;
  }

  draw() {
    const { tree } = this;
    const matches = this.search();
    const pixels = this.frames.clientWidth;
    this.crowds = [];
    this.placed = this.total[0] ? this.layOut(pixels) : [];
    this.nodes = new Map();
    const at = ({ row, left, width }) =>
      `left: ${left * 100}%; width: ${width * 100}%; top: ${row * FRAME_HEIGHT}px`;
    for (const place of this.placed) {
      const { node, width } = place;
      const name = this.names[tree.names[node]];
      const attributes = {
        class: `${matches[node] ? "match" : ""} ${node < this.root ? "above" : ""}`.trim() || null,
        tabindex: node === this.root ? 0 : -1,
        "aria-label": this.describe(node).join(", "),
        style: `${at(place)}; background: ${colourOf(name, tree.kinds[node], "var(--bar-light)")}`,
      };
      place.element = element("button", attributes, width * pixels > 24 && name);
      this.nodes.set(place.element, node);
    }
    const crowd = (place) => element("div", { style: at(place), title: "Too narrow to draw" });
    this.frames.replaceChildren(...this.nodes.keys(), ...this.crowds.map(crowd));
    const rows = Math.max(...[this.placed, this.crowds].map((all) => (all.at(-1)?.row ?? -1) + 1));
    this.frames.style.height = `${rows * FRAME_HEIGHT}px`;
    this.unzoom.disabled = this.root === 0;
    this.scroll(matches);
  }

  /** To the widest match, or else past the callers that nearly all paths share. */
  scroll(matches) {
    const view = this.frames.parentElement;
    const found = this.placed.filter(({ node }) => matches[node]).sort((a, b) => b.width - a.width);
    const trunk = this.placed.findLast(({ width }) => width > 0.9);
    const row = (found[0] ?? trunk)?.row ?? 0;
    const isLow = row * FRAME_HEIGHT > view.clientHeight * 0.6;
    view.scrollTop = isLow ? (row - 4) * FRAME_HEIGHT : 0;
  }

  focus(node) {
    this.placed.find((place) => place.node === node)?.element.focus();
  }

  press(event, node) {
    const at = this.placed.findIndex((place) => place.node === node);
    const beside = (place) => (place?.row === this.placed[at].row ? place.node : node);
    // A deep zoom draws only its nearest callers, and then the root.
    const above = () =>
      this.placed.find((p) => p.node === this.tree.parents[node]) ?? this.placed[0];
    const below = () =>
      node ? this.placed.find((p) => this.tree.parents[p.node] === node) : this.placed[1];
    const action = {
      ArrowUp: () => this.focus(above().node),
      ArrowDown: () => this.focus(below()?.node),
      ArrowLeft: () => this.focus(beside(this.placed[at - 1])),
      ArrowRight: () => this.focus(beside(this.placed[at + 1])),
      Escape: () => this.zoom(0, true),
    }[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
  }
}
