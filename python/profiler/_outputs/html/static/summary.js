// What was measured, where, and how far it can be trusted.

const MOST_TILES = 12;

function summarySection(summary) {
  const tile = ({ name, value, status }) =>
    element("div", { class: status ?? "metric" }, [
      element("dt", {}, name),
      element("dd", {}, value),
    ]);
  const tiles = [...summary.metrics.slice(0, MOST_TILES), ...summary.totals.slice(0, MOST_TILES)];
  const more = (all, noun, place) =>
    all.length > MOST_TILES &&
    element("p", { class: "hint" }, `${place} has ${plural(all.length - MOST_TILES, noun)}.`);
  const state = summary.isComplete ? "complete" : "incomplete";
  const fact = ([label, text]) => [element("dt", {}, label), element("dd", {}, text)];
  const note = (text) => element("li", {}, text);
  return element(
    "section",
    { id: "summary", "aria-label": "Summary" },
    element(
      "div",
      { class: "bar" },
      element("h1", {}, summary.title),
      element("span", { class: `badge ${state}` }, state),
    ),
    element("dl", { class: "tiles" }, tiles.map(tile)),
    more(summary.totals, "more event", "The table"),
    more(summary.metrics, "more metric", "perfloom report"),
    element("dl", { class: "facts" }, summary.facts.flatMap(fact)),
    summary.notes.length > 0 &&
      element("ul", { class: "notes", "aria-label": "Caveats" }, summary.notes.map(note)),
  );
}
