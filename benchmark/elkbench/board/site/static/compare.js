// The paired difference of two entries, from the same stored resamples as `elkbench compare`.
"use strict";
const BARS = 60;
const MOST_DIGITS = 12;
const byId = (id) => document.getElementById(id);
const fields = byId("pickers").elements;
const loading = new Map();

function receiveResamples(id, columns) {
  const decode = (text) => new Float32Array(Uint8Array.from(atob(text), (each) => each.charCodeAt(0)).buffer);
  loading.get(id).resolve(columns.map((text) => text && decode(text)));
}

// A failed request is forgotten, so that the next call tries again.
function resamplesOf(id) {
  if (!loading.has(id)) {
    const load = {};
    load.done = new Promise((resolve, reject) => Object.assign(load, { resolve, reject }));
    load.done.catch(() => loading.delete(id));
    loading.set(id, load);
    // A script that ends without having resolved it was cut short.
    document.head.append(make("script", { src: `data/${id}.js`, onerror: load.reject, onload: load.reject }));
  }
  return loading.get(id).done;
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function quantile(sorted, share) {
  const place = share * (sorted.length - 1);
  const below = Math.floor(place);
  return sorted[below] + (place - below) * (sorted[below + 1] - sorted[below]);
}

function difference(a, b, ours, theirs) {
  if (a === null || b === null || !ours || !theirs) return null;
  const sorted = Float64Array.from(ours, (value, place) => value - theirs[place]).sort();
  const [low, high] = [quantile(sorted, 0.025), quantile(sorted, 0.975)];
  return { value: a - b, low, high, sorted, tied: low <= 0 && 0 <= high };
}

// An axis around the values and zero, whose ticks are drawn into `ticks`. Returns a value's place as a percentage.
function drawAxis(values, ticks) {
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (most - least || 1) / 4;
  const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough * 0.8);
  const [first, last] = most > least ? [Math.floor(least / step), Math.ceil(most / step)] : [-1, 1];
  const at = (value) => (100 * (value / step - first)) / (last - first);
  const marks = Array.from({ length: last - first + 1 }, (_, index) => +((first + index) * step).toPrecision(6));
  const minor = (index) => ((first + index) % 2 ? "minor" : "");
  ticks.replaceChildren(...marks.map((mark, index) => make("span", { className: minor(index), style: `left:${at(mark)}%` }, mark)));
  return at;
}

function drawHistogram({ sorted, low, high }) {
  const at = drawAxis([sorted[0], sorted.at(-1)], byId("histogram-ticks"));
  const bar = (value) => Math.min(BARS - 1, Math.floor((at(value) / 100) * BARS));
  const counts = new Array(BARS).fill(0);
  for (const value of sorted) counts[bar(value)] += 1;
  const bars = counts.map((count, place) => {
    const className = bar(low) <= place && place <= bar(high) ? "inside" : "";
    return make("i", { className, style: `height:${(100 * count) / Math.max(...counts)}%` });
  });
  byId("histogram").replaceChildren(...bars, make("s", { style: `left:${at(0)}%` }));
}

function drawTable(section, a, b, found) {
  const at = drawAxis(found.flatMap((each) => (each ? [each.low, each.high, each.value] : [])), byId("forest-ticks"));
  const rows = found.map((each, column) => {
    const written = writing(section.digits, each);
    const steps = byId("forest-ticks").children.length - 1;
    const plot = make("span", { className: "whisker", style: `--steps:${steps}` }, make("s", { style: `left:${at(0)}%` }));
    const score = make("td", { className: "score" }, make("b", {}, written.signed(each?.value)));
    const name = make("th", { scope: "row" }, section.columns[column]);
    if (each) {
      plot.append(make("i", { style: `left:${at(each.low)}%;right:${100 - at(each.high)}%` }));
      plot.append(make("b", { style: `left:${at(each.value)}%` }));
      score.append(make("small", {}, written.interval(each)));
      name.append(make("small", {}, each.tied ? "tied" : `${(each.low > 0 ? a : b).name} is ahead`));
    }
    const both = [a, b].map((entry) => make("td", { className: "each" }, written.number(entry.scores[column])));
    return make("tr", { className: each?.tied ? "tied" : "" }, name, ...both, score, make("td", { className: "plot" }, plot));
  });
  byId("differences").tBodies[0].replaceChildren(...rows);
}

function writing(digits, found) {
  // An interval that excludes zero is not written as if it reached it.
  const nearest = found && !found.tied ? Math.min(Math.abs(found.low), Math.abs(found.high)) : 1;
  while (digits < MOST_DIGITS && nearest <= 0.5 * 10 ** -digits) digits += 1;
  // As the other pages and the terminal write numbers: an exact half goes to the even digit, and zero has no sign.
  const isHalf = (value) => Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  const rounded = (value) => (isHalf(value) ? (2 * Math.round((value * 10 ** digits) / 2)) / 10 ** digits : value);
  const number = (value) => (value == null ? "–" : (+rounded(value).toFixed(digits)).toFixed(digits));
  const signed = (value) => (value > 0 ? "+" : "") + number(value);
  return { number, signed, interval: ({ low, high }) => `${number(low)} to ${number(high)}` };
}

function say(...parts) {
  byId("outcome").hidden = true;
  byId("verdict").replaceChildren(...parts);
}

async function show() {
  const section = catalogue[fields.section.value];
  const [a, b] = [fields.a, fields.b].map((field) => section.entries.find(({ id }) => id === field.value));
  if (!a || !b) return say("Choose two entries.");
  history.replaceState(null, "", `?${new URLSearchParams({ a: a.id, b: b.id })}`);
  say(`Loading ${a.name} and ${b.name}…`);
  const loaded = await Promise.all([resamplesOf(a.id), resamplesOf(b.id)]).catch(() => null);
  if (a.id !== fields.a.value || b.id !== fields.b.value) return; // a later choice has overtaken this one
  if (!loaded) return say("Their data did not arrive. ", make("button", { className: "retry", onclick: show }, "Try again"));
  const [ours, theirs] = loaded;
  const found = section.columns.map((_, at) => difference(a.scores[at], b.scores[at], ours[at], theirs[at]));
  const [overall] = found;
  const written = writing(section.digits, overall);
  const link = (entry) => make("a", { href: `entries/${entry.id}.html` }, entry.name);
  byId("compare").style.setProperty("--accent", `light-dark(${section.colours})`);
  if (!overall) return say("These two cannot be paired: an entry's resamples are damaged.");
  byId("outcome").hidden = false;
  const [ahead, behind] = overall.low > 0 ? [a, b] : [b, a];
  byId("verdict").replaceChildren(
    ...(overall.tied ? [link(a), " and ", link(b), " cannot be told apart."] : [link(ahead), " is ahead of ", link(behind), "."]),
    make("small", {}, `A − B is ${written.signed(overall.value)} in ${section.metric} (95%: ${written.interval(overall)}).`),
  );
  byId("command").textContent = `elkbench compare ${[a, b].map(({ id }) => id.split("~")[0]).join(" ")}`;
  drawHistogram(overall);
  drawTable(section, a, b, found);
}

function list(a, b) {
  const { entries } = catalogue[fields.section.value];
  for (const [field, value] of [[fields.a, a], [fields.b, b]]) {
    field.replaceChildren();
    for (const { id, name, group } of entries) {
      if (field.lastChild?.label !== group) field.append(make("optgroup", { label: group }));
      field.lastChild.append(new Option(name, id));
    }
    field.value = value;
  }
}

// What is not given is the best other entry.
function offer(a, b) {
  const ids = catalogue[fields.section.value].entries.map(({ id }) => id);
  a ??= ids.find((id) => id !== b) ?? b;
  list(a, b ?? ids.find((id) => id !== a) ?? a);
  show();
}

// The address names each entry as `elkbench compare` does: NAME, TRACK/NAME or SUITE/TRACK/NAME.
function offerAsked() {
  const names = ["a", "b"].map((key) => new URLSearchParams(location.search).get(key) || null);
  const find = ({ entries }, name) => entries.find(({ id }) => `/${id}`.endsWith(`/${name}`))?.id;
  const has = (section, name) => name === null || find(section, name);
  const shared = catalogue.findIndex((section) => names.every((name) => has(section, name)));
  const nearest = catalogue.findIndex((section) => names.some((name) => name && has(section, name)));
  fields.section.value = shared >= 0 ? shared : Math.max(0, nearest);
  const ids = names.map((name) => name && find(catalogue[fields.section.value], name));
  if (shared >= 0) return offer(...ids);
  list(...ids);
  const unknown = names.find((name) => !catalogue.some((section) => has(section, name)));
  say(unknown ? `The board has no entry named ${unknown}.` : `${names.join(" and ")} are of different tracks or suites.`);
}

if (catalogue.length) {
  fields.section.append(...catalogue.map(({ title }, index) => new Option(title, index)));
  offerAsked();
  byId("pickers").addEventListener("change", ({ target }) => (target === fields.section ? offer() : show()));
  byId("swap").addEventListener("click", () => offer(fields.b.value || null, fields.a.value || null));
} else {
  byId("pickers").hidden = true;
  byId("verdict").textContent = "No entries yet.";
}
