// Filtering and sorting the board, and picking two entries to compare. The tables read well without it.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const entriesOf = (within) => all("tr[data-id]", within);
const filters = document.getElementById("filters");

function filter() {
  const chosen = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  const words = (chosen.get("q") ?? "").toLowerCase().split(/\s+/);
  const fits = (element, key) => !chosen.has(key) || element.dataset[key] === chosen.get(key);
  let shown = 0;
  for (const section of all("section.track")) {
    const wanted = fits(section, "suite") && fits(section, "track");
    const bodies = all(".board tbody", section);
    const hasTier = bodies.some((body) => fits(body, "access"));
    for (const body of bodies) {
      // Controls stay beside whichever tier is shown.
      const open = wanted && (body.matches(".controls") ? hasTier : fits(body, "access"));
      const rows = entriesOf(body);
      for (const row of rows) {
        const text = all(".method a, .says", row).map((part) => part.textContent).join(" ").toLowerCase();
        const trusted = !chosen.has("rerun") || "rerun" in row.dataset;
        row.hidden = !(open && trusted && words.every((word) => text.includes(word)));
        shown += !row.hidden;
      }
      body.hidden = rows.every((row) => row.hidden);
    }
    section.hidden = bodies.every((body) => body.hidden);
  }
  for (const card of all(".leaders a")) card.hidden = !fits(card, "suite");
  const total = entriesOf(document).length;
  filters.elements.count.value = `${shown < total ? `${shown} of ` : ""}${total} ${total === 1 ? "entry" : "entries"}`;
  document.getElementById("empty").hidden = shown > 0;
  document.body.classList.toggle("details", chosen.has("details"));
  return chosen;
}

function refilter() {
  const address = new URL(location);
  address.search = filter();
  history.replaceState(null, "", address);
}

function sortBy(heading) {
  const table = heading.closest("table");
  const reverse = { ascending: "descending", descending: "ascending" };
  const order = reverse[heading.getAttribute("aria-sort")] ?? heading.dataset.sort;
  const sign = order === "ascending" ? 1 : -1;
  const names = new Intl.Collator("en", { numeric: true });
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex].dataset);
    if (a.name) return sign * names.compare(a.name, b.name);
    return isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value); // a missing score goes last
  };
  for (const other of all("[aria-sort]", table)) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  for (const body of table.tBodies) body.append(...entriesOf(body).sort(compare));
}

let picked = [];

function pick(rows) {
  for (const row of picked) row.querySelector("input").checked = false;
  picked = rows;
  for (const row of picked) row.querySelector("input").checked = true;
  const tray = document.getElementById("tray");
  const [label, link] = tray.children;
  const [a, b] = picked.map((row) => row.querySelector(".method").dataset.name);
  tray.hidden = !a;
  link.hidden = !b;
  label.textContent = b ? `${a} and ${b}` : `Pick another to compare with ${a}`;
  if (b) link.href = `compare.html?${new URLSearchParams({ a: picked[0].dataset.id, b: picked[1].dataset.id })}`;
}

if (filters) {
  for (const [name, value] of new URLSearchParams(location.search)) {
    const field = filters.elements.namedItem(name);
    if (field) field[field.type === "checkbox" ? "checked" : "value"] = value;
  }
  addEventListener("pageshow", () => {
    filter(); // only now has the browser restored the fields, after Back
    pick(entriesOf(document).filter((row) => row.querySelector("input").checked).slice(0, 2));
  });
  filters.addEventListener("input", refilter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  for (const card of all(".leaders a")) {
    card.addEventListener("click", () => {
      if (!document.querySelector(card.hash).hidden) return;
      filters.reset();
      refilter();
    });
  }
  for (const heading of all("[data-sort]")) heading.addEventListener("click", () => sortBy(heading));
  for (const table of all("table.board")) {
    table.addEventListener("change", ({ target }) => {
      const row = target.closest("tr");
      const others = picked.filter((other) => other !== row && table.contains(other));
      pick(target.checked ? [...others.slice(-1), row] : others);
    });
  }
  document.querySelector("#tray button").addEventListener("click", () => pick([]));
}
