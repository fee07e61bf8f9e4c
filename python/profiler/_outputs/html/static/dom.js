// Elements, colours and the tooltip. Names from a recording only ever become text nodes or text on
// a canvas. None is given to plotly, which would read markup and templates in it.

/** `on...` are listeners. Children that are null or false are left out. */
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== null && value !== false) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child !== null && child !== false));
  return made;
}

function button(text, onclick, attributes = {}) {
  return element("button", { type: "button", onclick, ...attributes }, text);
}

function chooser(label, titles, onchoose) {
  const options = titles.map((title) => element("option", {}, title));
  const onchange = (event) => onchoose(event.target.selectedIndex);
  return element("select", { "aria-label": label, onchange }, options);
}

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

const HUES = { own: [8, 44], script: [85, 60], kernel: [190, 30], mpi: [235, 35] };

/** A name has the same colour wherever it is drawn. */
function colourOf(name, kind, lightness) {
  if (!HUES[kind]) return `hsl(220 10% ${lightness})`;
  let hash = 7;
  for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x9e3779b1);
  const [first, range] = HUES[kind];
  return `hsl(${first + ((hash >>> 8) % range)} ${kind === "own" ? 82 : 55}% ${lightness})`;
}

function showTip(event, lines) {
  const tip = document.getElementById("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", {}, line)));
  tip.style.left = "0";
  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.min(event.clientX + 14, clientWidth - tip.offsetWidth - 4);
  const fitsBelow = event.clientY + 18 + tip.offsetHeight < clientHeight;
  tip.style.left = `${Math.max(left, 0)}px`;
  tip.style.top = `${event.clientY + (fitsBelow ? 18 : -tip.offsetHeight - 8)}px`;
}

function hideTip() {
  showTip(null, null);
}

const PLOT_OPTIONS = { displayModeBar: false, showTips: false, doubleClick: false };

function plotLayout(layout) {
  return {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 11, color: colour("faint") },
    showlegend: false,
    ...layout,
  };
}

function plotAxis(axis) {
  return { gridcolor: colour("grid"), zeroline: false, fixedrange: true, ...axis };
}
