// Opens a listing at the line that a link names, and copies a passage for the flame graph.

/** @param {string} hash */
function openLine(hash) {
  const row = document.getElementById(hash.slice(1));
  if (!row?.matches(".listing tr")) return;
  present(row.closest("details")).open = true;
  row.tabIndex = -1;
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "center" });
}

// After the browser's own jump, which would put the line at the very top.
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.matches(".place")) setTimeout(openLine, 0, target.hash);
});
addEventListener("load", () => openLine(location.hash));

/** A link to a line, and a table of the lines around it. @param {string} id */
function passageAt(id) {
  const row = byId(id, HTMLTableRowElement);
  const file = present(row.closest("details")?.querySelector("code"));
  const { rows } = present(row.closest("tbody"));
  const link = document.createElement("a");
  link.className = "place";
  link.href = `#${id}`;
  link.textContent = `${file.textContent}:${row.cells[1].textContent}`;
  const table = document.createElement("table");
  for (const near of [...rows].slice(Math.max(0, row.sectionRowIndex - 4), row.sectionRowIndex + 5)) {
    const copy = table.appendChild(document.importNode(near, true));
    copy.removeAttribute("id");
    copy.classList.toggle("chosen", near === row);
  }
  return { link, table };
}

