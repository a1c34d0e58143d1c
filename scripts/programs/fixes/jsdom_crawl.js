// Read the saved pages of a catalogue, n products on each, collect their links and archive them.
"use strict";

const { createHash } = require("node:crypto");
const { JSDOM } = require("./pkg");

function page(p, n) {
  const rows = Array.from({ length: n }, (_, i) => {
    const id = p * n + i;
    return `<li class="product"><h3><a href="../item/${id}?from=${p}">Product ${id}</a></h3>
      <p>From <b>${id % 90}.99</b>, by <a href="https://maker${id % 13}.example/about">its maker</a></p></li>`;
  });
  return `<!doctype html><html><head><title>Page ${p}</title></head><body><ul>${rows.join("")}</ul></body></html>`;
}

function main(n) {
  const hash = createHash("md5");
  for (let p = 0; p < 3; p++) {
    const { window } = new JSDOM(page(p, n), { url: `https://shop.example/list/${p}` });
    for (const link of window.document.querySelectorAll("a[href]")) {
      const target = link.href;
      link.setAttribute("href", target);
      hash.update(`${target} ${link.textContent}\n`);
    }
    hash.update(window.document.documentElement.outerHTML);
    window.close();
  }
  console.log(hash.digest("hex"));
}

main(Number(process.argv.at(-1)));
