// Filtering and sorting the board, and picking two entries to compare. The tables read well without it.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const entriesOf = (within) => all("tr[data-id]", within);
const filters = document.getElementById("filters");
const tray = document.getElementById("tray");
const sections = all("section.track");
// The view is the filters, each table's order and the ticked rows. All of it is kept in the address.
const orders = new Map();
let picked = [];

function filter() {
  const chosen = new FormData(filters);
  const words = chosen.get("q").toLowerCase().split(/\s+/);
  const fits = (element, key) => [null, "", "*", element.dataset[key]].includes(chosen.get(key));
  let shown = 0;
  for (const section of sections) {
    const wanted = fits(section, "suite") && fits(section, "track");
    const bodies = all(".board tbody:not(.reference)", section);
    const hasTier = bodies.some((body) => fits(body, "access"));
    for (const body of bodies) {
      // Controls stay beside whichever tier is shown.
      const open = wanted && (body.matches(".controls") ? hasTier : fits(body, "access"));
      const rows = entriesOf(body);
      for (const row of rows) {
        const text = `${row.dataset.words} ${row.querySelector(".method").textContent}`.toLowerCase();
        const trusted = !chosen.has("rerun") || "rerun" in row.dataset;
        row.hidden = !(open && trusted && words.every((word) => text.includes(word)));
        shown += !row.hidden;
      }
      body.hidden = rows.every((row) => row.hidden);
    }
    section.hidden = bodies.every((body) => body.hidden);
  }
  for (const card of all(".leaders a")) card.hidden = !fits(card, "suite");
  const total = sections.filter((section) => fits(section, "suite")).flatMap(entriesOf).length;
  filters.elements.count.value = `${shown < total ? `${shown} of ` : ""}${total} ${total === 1 ? "entry" : "entries"}`;
  document.getElementById("empty").hidden = shown > 0 || total === 0;
  document.getElementById("unentered")?.toggleAttribute("hidden", total > 0);
  document.body.classList.toggle("details", chosen.has("details"));
  document.getElementById("content").append(tray); // or it would be hidden with its row
}

function remember() {
  const view = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  if (document.querySelector("[name=suite]")?.checked) view.delete("suite"); // the first is the default
  for (const [section, order] of orders) view.append("sort", `${nameOf(section)},${order}`);
  for (const row of picked) view.append("pick", row.dataset.id);
  const address = new URL(location);
  address.search = view;
  history.replaceState(null, "", address);
}

function restore() {
  const view = new URLSearchParams(location.search);
  for (const [name, value] of view) {
    const field = filters.elements.namedItem(name);
    if (field) field[field.type === "checkbox" ? "checked" : "value"] = value;
  }
  for (const text of view.getAll("sort")) {
    const [, name, order, key] = text.match(/^([^,]*),(ascending|descending),(.*)$/) ?? [];
    const headings = sections.filter((section) => nameOf(section) === name).flatMap((each) => all("[data-sort]", each));
    for (const heading of headings) if (heading.dataset.key === key) sortBy(heading, order);
  }
  filter();
  pick(view.getAll("pick").flatMap((id) => entriesOf(document).filter((row) => row.dataset.id === id)).slice(0, 2));
}

function nameOf(section) {
  return `${section.dataset.suite}/${section.dataset.track}`;
}

function sortBy(heading, order) {
  const table = heading.closest("table");
  const sign = order === "ascending" ? 1 : -1;
  const names = new Intl.Collator("en", { numeric: true });
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex].dataset);
    const [rankA, rankB] = [first, second].map((row) => row.querySelector(".rank").dataset.value);
    if (a.name) return sign * names.compare(a.name, b.name);
    // A missing score goes last. Equal ones go by rank, so that a reload gives the same order.
    return isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value) || rankA - rankB;
  };
  for (const other of all("[aria-sort]", table)) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  for (const body of table.tBodies) body.append(...entriesOf(body).sort(compare));
  orders.set(table.closest("section"), `${order},${heading.dataset.key}`);
}

function pick(rows) {
  for (const row of picked) row.querySelector("input").checked = false;
  picked = rows;
  for (const row of picked) row.querySelector("input").checked = true;
  const [label, link] = tray.children;
  const [a, b] = picked.map((row) => row.querySelector(".method").dataset.name);
  const comparable = b && picked[0].closest("table") === picked[1].closest("table");
  tray.hidden = !a;
  link.hidden = !comparable;
  if (!b) label.textContent = `Pick another to compare with ${a}`;
  else if (comparable) label.textContent = `${a} and ${b}`;
  else label.textContent = `${a} and ${b} are of different tracks or suites, so they cannot be compared`;
  const asked = new URLSearchParams(picked.map((row, index) => ["ab"[index], row.dataset.id]));
  link.href = document.getElementById("compare-link").href = `compare.html?${asked}`;
}

if (filters) {
  restore();
  const refilter = () => {
    filter();
    remember();
  };
  for (const field of filters.elements) field.addEventListener("input", refilter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  for (const card of all(".leaders a")) {
    card.addEventListener("click", () => {
      if (!document.querySelector(card.hash).hidden) return;
      filters.reset();
      if (filters.elements.suite) filters.elements.suite.value = card.dataset.suite;
      refilter();
    });
  }
  for (const heading of all("[data-sort]")) {
    heading.addEventListener("click", () => {
      const reverse = { ascending: "descending", descending: "ascending" };
      sortBy(heading, reverse[heading.getAttribute("aria-sort")] ?? heading.dataset.sort);
      remember();
    });
  }
  for (const table of all("table.board")) {
    table.addEventListener("change", ({ target }) => {
      const row = target.closest("tr");
      const others = picked.filter((other) => other !== row);
      pick(target.checked ? [...others.slice(-1), row] : others);
      target.closest("td").append(tray); // it looks the same there, and is the next stop for Tab
      remember();
    });
  }
  tray.querySelector("button").addEventListener("click", () => {
    const last = picked.at(-1).querySelector("input");
    pick([]);
    last.focus({ preventScroll: true });
    remember();
  });
}
