// Numbers as text. Whatever the browser's language, they look as in the text report.

/** As Python rounds: a tie goes to the even digit. */
function fixed(value, decimals = 0) {
  if (Math.abs(value) >= 1e21) return value.toExponential(3);
  const tie = value.toFixed(decimals + 30).match(/^(.*[02468])\.?50{29}$/);
  const [whole, fraction] = (tie ? tie[1] : value.toFixed(decimals)).split(".");
  return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (fraction ? `.${fraction}` : "");
}

function plural(count, noun) {
  return `${fixed(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function percent(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${fixed(share * 100, 1)}%`;
}

/** Three digits, such as "12.3 k". */
function brief(value) {
  const rounded = Number(value.toPrecision(3));
  const power = Math.max(0, Math.min(5, Math.floor(Math.log10(Math.abs(rounded) || 1) / 3)));
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${["", ..."kMGTP"][power]}`.trim();
}

function unitFor(ns) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, name] = units.find(([least]) => ns >= least) ?? [1, "ns"];
  return { size, name };
}

function duration(ns) {
  const { size, name } = unitFor(ns);
  return `${Number((ns / size).toPrecision(4))} ${name}`;
}

/** With no digit that is smaller than its doubt. */
function doubtful(value, doubt) {
  if (doubt === 0) return fixed(value, Number.isInteger(value) ? 0 : 3);
  const power = Math.floor(Math.log10(doubt));
  const show = (number) => fixed(number * 10 ** power, Math.max(0, Math.min(-power, 20)));
  return `${show(Math.round(value / 10 ** power))} ± ${show(Math.ceil(doubt / 10 ** power + 0.5))}`;
}

/** Three digits, and the doubt if it can change them. That is rounded up, to two digits. */
function doubtfulRate(rate, doubt) {
  if (doubt <= Math.abs(rate) / 2000) return brief(rate);
  const step = 10 ** (Math.floor(Math.log10(doubt)) - 1);
  return `${brief(rate)} ± ${brief(Math.ceil(doubt / step) * step)}`;
}

const FORMATS = {
  count: (value) => fixed(value, Number.isInteger(value) ? 0 : 3),
  value: fixed,
  seconds: (value) => fixed(value, 6),
  share: percent,
  rate: brief,
  id: String,
};
