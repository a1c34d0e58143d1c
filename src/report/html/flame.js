// Draws the flame graph from the tree that flame.rs writes, with zoom, search, keys and source.

const ROW_HEIGHT = 22;
// In pixels: a frame that is narrower shows no name.
const READABLE = 28;

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} kind
 * @property {number} depth
 * @property {number} share
 * @property {string} caption
 * @property {string} line The id of its row in a listing, or empty.
 * @property {number} start As a share of the whole.
 * @property {Frame | undefined} parent
 * @property {Frame[]} children
 * @property {HTMLButtonElement} [button] While it is drawn.
 * @property {boolean} [matches]
 * @property {boolean} [leadsToMatch]
 * @property {boolean} [isCounted]
 */

/**
 * Gives each frame its parent, its children, and where it starts.
 * @param {{ texts: string[], frames: number[][] }} tree
 */
function readFrames({ texts, frames }) {
  /** @type {Frame[]} */
  const path = [];
  return frames.map(([depth, nameIndex, kindIndex, share, ...others]) => {
    const [name, kind, caption, line] = [nameIndex, kindIndex, ...others].map((index) => texts[index]);
    const parent = path[depth - 1];
    const before = parent?.children.at(-1);
    const start = before ? before.start + before.share : (parent?.start ?? 0);
    path[depth] = { name, kind, depth, share, caption, line, start, parent, children: [] };
    parent?.children.push(path[depth]);
    return path[depth];
  });
}

/** The frame, and then its callers. @param {Frame | undefined} frame */
function* ancestry(frame) {
  for (; frame; frame = frame.parent) yield frame;
}

/** @param {HTMLElement} box */
function flameGraph(box) {
  const search = byId("search", HTMLInputElement);
  const reset = byId("reset", HTMLButtonElement);
  const matched = byId("matched", HTMLOutputElement);
  const [caption, peek] = [byId("frame", HTMLElement), byId("peek", HTMLElement)];
  const tree = JSON.parse(present(box.dataset.tree));
  const frames = readFrames(tree);
  const root = frames[0];
  const percent = (/** @type {number} */ share) => `${(100 * share).toFixed(share < 0.001 ? 2 : 1)}%`;
  const describe = (/** @type {Frame} */ frame) => `${frame.name}: ${frame.caption}`;
  let zoomed = root;
  let pixels = 0;
  /** @type {WeakMap<EventTarget, Frame>} */
  const frameOfButton = new WeakMap();
  const frameAt = (/** @type {Event} */ { target }) => frameOfButton.get(present(target));
  /** The widest first. @type {Frame[]} */
  let matches = [];
  let shownMatch = 0;

  /** @type {(frame: Frame, left: number, width: number) => HTMLButtonElement} */
  function element(frame, left, width) {
    const button = document.createElement("button");
    button.textContent = frame.name;
    button.title = describe(frame);
    button.className = frame.kind;
    button.classList.toggle("match", frame.matches === true);
    button.classList.toggle("thin", width * pixels < READABLE);
    button.tabIndex = frame === zoomed ? 0 : -1;
    button.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${frame.depth * ROW_HEIGHT}px`;
    frameOfButton.set(button, frame);
    return (frame.button = button);
  }

  function draw() {
    pixels = box.clientWidth;
    const narrowest = zoomed.share / pixels;
    const buttons = [];
    for (const frame of frames) frame.button = undefined;
    for (const frame of ancestry(zoomed)) buttons.unshift(element(frame, 0, 1));
    for (const frame of frames) {
      if (frame.depth > zoomed.depth && frame.parent?.button && (frame.share >= narrowest || frame.leadsToMatch)) {
        buttons.push(element(frame, (frame.start - zoomed.start) / zoomed.share, frame.share / zoomed.share));
      }
    }
    box.replaceChildren(...buttons);
    // It never shrinks, so that the page stays still under the pointer.
    const rows = 1 + Math.max(...frames.filter((frame) => frame.button).map((frame) => frame.depth));
    box.style.height = `${Math.max(box.offsetHeight, rows * ROW_HEIGHT)}px`;
    reset.disabled = zoomed === root;
  }

  /** @param {Frame} frame */
  function showSource(frame) {
    if (!frame.line) return peek.replaceChildren();
    const { link, table } = passageAt(frame.line);
    const title = document.createElement("p");
    title.append(frame.kind === "own" ? "Its costliest line: " : "The nearest line of yours: ", link);
    peek.replaceChildren(title, table);
  }

  /** @param {Frame} frame */
  function zoom(frame) {
    zoomed = frame;
    draw();
    frame.button?.focus();
    showSource(frame);
    peek.scrollIntoView({ block: "nearest" });
  }

  /** Zooms in no further than it takes to read the frame's name. @param {Frame} frame */
  function reveal(frame) {
    zoomed = frame;
    while (zoomed.parent && (frame.share / zoomed.parent.share) * pixels >= READABLE) zoomed = zoomed.parent;
    draw();
    const button = present(frame.button);
    box.scrollTop = button.offsetTop - box.clientHeight / 2;
    button.scrollIntoView({ block: "nearest" });
    caption.textContent = describe(frame);
    showSource(frame);
  }

  function find() {
    const wanted = search.value.toLowerCase();
    let share = 0;
    for (const frame of frames) {
      frame.matches = wanted !== "" && frame !== root && frame.name.toLowerCase().includes(wanted);
      frame.leadsToMatch = false;
      // A match below another is already counted.
      frame.isCounted = frame.matches || frame.parent?.isCounted;
      if (frame.matches && !frame.parent?.isCounted) share += frame.share;
    }
    matches = frames.filter((frame) => frame.matches).sort((a, b) => b.share - a.share);
    for (const match of matches) for (const frame of ancestry(match)) frame.leadsToMatch = true;
    const found = `Matches hold ${tree.pruned ? "at least " : ""}${percent(share)}`;
    const hint = matches.length > 1 ? `. Enter steps through all ${matches.length}` : "";
    matched.value = wanted === "" ? "" : share > 0 ? found + hint : "No match in the graph";
    shownMatch = 0;
    if (matches.length > 0) reveal(matches[0]);
    else draw();
  }

  /** @param {KeyboardEvent} event */
  function move(event) {
    const frame = frameAt(event);
    if (event.key === "Escape") return zoom(root);
    if (!frame || !event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    const row = frames.filter((other) => other.button && other.depth === frame.depth);
    const next = {
      ArrowUp: frame.parent,
      ArrowDown: frame.children.find((child) => child.button),
      ArrowLeft: row[row.indexOf(frame) - 1],
      ArrowRight: row[row.indexOf(frame) + 1],
    }[event.key];
    if (!next?.button) return;
    // One frame at a time is a tab stop.
    present(frame.button).tabIndex = -1;
    next.button.tabIndex = 0;
    next.button.focus();
  }

  /** @type {(action: (frame: Frame) => void) => (event: Event) => void} */
  const onFrame = (action) => (event) => {
    const frame = frameAt(event);
    if (frame) action(frame);
  };
  const tell = onFrame((frame) => (caption.textContent = describe(frame)));
  box.addEventListener("click", onFrame(zoom));
  box.addEventListener("keydown", move);
  box.addEventListener("mousemove", tell);
  box.addEventListener("focusin", tell);
  search.addEventListener("input", find);
  search.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && matches.length > 0) reveal(matches[++shownMatch % matches.length]);
  });
  reset.addEventListener("click", () => zoom(root));
  addEventListener("resize", draw);
  draw();
}

if (document.getElementById("frames")) flameGraph(byId("frames", HTMLElement));
