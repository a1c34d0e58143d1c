// The pages' scripts are joined into one, and this is the first.

/** For what the templates always write. @type {<T>(part: T | null | undefined) => T} */
function present(part) {
  if (part === null || part === undefined) throw new Error("a part of the page is missing");
  return part;
}

/** @type {<T>(id: string, kind: new () => T) => T} */
function byId(id, kind) {
  const element = document.getElementById(id);
  return present(element instanceof kind ? element : null);
}

// Sorts any table by a column, and filters the index.

/** @typedef {HTMLTableCellElement} Cell */

/** Without `order`, it reverses the present one. @param {Cell} header @param {string} [order] */
function sortBy(header, order) {
  const body = present(header.closest("table")).tBodies[0];
  const cell = (/** @type {HTMLTableRowElement} */ row) => row.cells[header.cellIndex];
  const isNumeric = [...body.rows].some((row) => cell(row).dataset.value);
  const current = header.getAttribute("aria-sort");
  const descends = order ? order === "descending" : current ? current === "ascending" : isNumeric;
  for (const other of present(header.closest("tr")).cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const words = (/** @type {Cell} */ cell) => cell.dataset.order ?? cell.textContent.trim();
  /** @type {(a: Cell, b: Cell) => number} */
  const compare = (a, b) => {
    // Empty cells go last either way.
    if (!words(a) || !words(b)) return Number(!words(a)) - Number(!words(b));
    const sign = isNumeric
      ? Number(a.dataset.value) - Number(b.dataset.value)
      : words(a).localeCompare(words(b), "en", { numeric: true });
    return descends ? -sign : sign;
  };
  body.append(...[...body.rows].sort((a, b) => compare(cell(a), cell(b))));
}

for (const button of document.querySelectorAll(".sortable th button")) {
  button.addEventListener("click", () => sortBy(present(button.closest("th"))));
}

/** @param {HTMLTableElement} table */
function filterable(table) {
  const inputs = [byId("filter", HTMLInputElement), ...present(table.tHead).querySelectorAll("input")];
  const rows = [...table.tBodies[0].rows];

  function apply() {
    for (const row of rows) {
      row.hidden = ![row, ...row.cells].every((part, index) => {
        const text = part.textContent.toLowerCase();
        return inputs[index].value.toLowerCase().split(/\s+/).every((word) => text.includes(word));
      });
    }
    byId("shown", HTMLOutputElement).value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} runs`;
  }

  // A browser that refills a field after Back sends no event for it, so the page keeps the filters and the order itself.
  const headers = [...present(table.tHead).querySelectorAll("th")];
  function remember() {
    const orders = headers.map((header) => header.getAttribute("aria-sort"));
    history.replaceState({ filters: inputs.map(({ value }) => value), orders }, "");
  }

  table.addEventListener("click", remember);
  for (const input of inputs) {
    input.addEventListener("input", () => {
      apply();
      remember();
    });
  }
  addEventListener("pageshow", () => {
    inputs.forEach((input, index) => (input.value = history.state?.filters?.[index] ?? ""));
    for (const [index, header] of headers.entries()) {
      const order = history.state?.orders?.[index];
      if (order && order !== header.getAttribute("aria-sort")) sortBy(header, order);
    }
    apply();
  });
}

if (document.getElementById("runs")) filterable(byId("runs", HTMLTableElement));

