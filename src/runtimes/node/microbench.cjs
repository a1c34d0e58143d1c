// Times two snippets in turn. Node loads it before a module that holds `setup`, and that ends by calling it with an
// `eval` of its own. Its arguments are SNIPPETS FIRST_CALLS BATCHES, as in microbench/scripted.rs.
"use strict";

const fs = require("fs");
const { isDeepStrictEqual } = require("util");
const { Script } = require("vm");

const [SHORTEST_BATCH_NS, WARM_UP_NS, USUAL_NS, LONGEST_NS] = [3e5, 1e8, 1e9, 4e9];
const [FEWEST_ROUNDS, USUAL_ROUNDS, MOST_ROUNDS] = [6, 12, 400];
/** Of a batch's time. A long batch is always switched away from, but seldom for this long. */
const DISTURBANCE = 0.02;
const COMPARED_VALUES = 3;
const [snippetsPath, firstPath, batchesPath] = process.argv.splice(-3);
const clock = process.hrtime.bigint;
const since = (/** @type {bigint} */ started) => Number(clock() - started);

/** @typedef {{ once: (i: number) => unknown, batch: (count: number) => unknown }} Snippet */

/** @param {string} text */
function compiles(text) {
  try {
    return Boolean(new Script(text));
  } catch {
    return false;
  }
}

/** A function of `i` that returns the value of the snippet's last statement, if that has one. @param {string} text */
function asFunction(text) {
  const code = text.trimEnd().replace(/;+$/, "");
  const starts = [0, ...Array.from(code.matchAll(/[;}\n]/g), (match) => match.index + 1)];
  const bodies = starts.map((at) => [code.slice(0, at), code.slice(at)]).filter(([head]) => compiles(`async () => {${head}\n}`));
  const forms = [...bodies.map(([head, last]) => `${head};\nreturn (${last}\n)`), code].flatMap((body) => [`(i) => {${body}\n}`, `async (i) => {${body}\n}`]);
  return forms.find(compiles) ?? forms[forms.length - 2];
}

/** Each has a loop of its own, so V8 optimises them apart. It cannot drop a value that is stored outside the loop. */
/** @type {(once: Snippet["once"], isAsync: boolean) => Snippet["batch"]} */
function loopOf(once, isAsync) {
  const [kind, wait] = isAsync ? ["async", "await"] : ["", ""];
  const loop = `return ${kind} (count) => { for (let i = 0; i < count; i++) kept[i & 7] = ${wait} once(i); } // ${Math.random()}`;
  return new Function("once", "kept", loop)(once, Array.from({ length: 8 }));
}

/** Undefined if that cannot be told. @type {(one: any, other: any) => boolean | undefined} */
function areEqual(one, other) {
  if ((one === undefined && other === undefined) || [one, other].some((it) => typeof it === "function" || it?.next)) return undefined;
  const areClose = typeof one === "number" && typeof other === "number" && Math.abs(one - other) <= 1e-9 * Math.abs(one);
  return areClose || isDeepStrictEqual(one, other);
}

/** As it is now, in case the next call changes it. @param {any} value */
function kept(value) {
  try {
    return value?.next ? value : structuredClone(value);
  } catch {
    return value;
  }
}

/** @param {Snippet["once"][]} snippets */
async function firstCalls(snippets) {
  const [times, verdicts, areAsync] = [/** @type {number[]} */ ([]), /** @type {unknown[]} */ ([]), /** @type {boolean[]} */ ([])];
  for (let i = 0; i < (snippets.length > 1 ? COMPARED_VALUES : 1); i++) {
    const values = [];
    for (const once of snippets) {
      const started = clock();
      const given = once(i);
      const value = given instanceof Promise ? await given : given;
      times.push(since(started));
      areAsync.push(given instanceof Promise);
      values.push(kept(value));
    }
    verdicts.push(values.length > 1 ? areEqual(values[0], values[1]) : undefined);
  }
  const equal = verdicts.includes(false) ? false : verdicts.includes(true) || null;
  fs.writeFileSync(firstPath, JSON.stringify({ nanoseconds: times.slice(0, snippets.length), are_equal: equal }));
  return areAsync.slice(0, snippets.length);
}

/** @type {(batch: Snippet["batch"], count: number) => Promise<[number, boolean]>} */
async function timeBatch(batch, count) {
  const [before, started] = [process.resourceUsage(), clock()];
  const pending = batch(count);
  if (pending) await pending;
  const [elapsed, after] = [since(started), process.resourceUsage()];
  const onCpu = 1e3 * (after.userCPUTime + after.systemCPUTime - before.userCPUTime - before.systemCPUTime);
  return [elapsed, after.involuntaryContextSwitches > before.involuntaryContextSwitches && elapsed - onCpu > DISTURBANCE * elapsed];
}

/** @param {(text: string) => Snippet["once"]} evaluate */
async function measure(evaluate) {
  /** @type {{ code: string, variant: string | null }} */
  const { code, variant } = JSON.parse(fs.readFileSync(snippetsPath, "utf8"));
  const snippets = ["i", code, variant ?? "i"].map((text) => evaluate(asFunction(text)));
  const areAsync = [false, ...(await firstCalls(snippets.slice(1, variant === null ? 2 : 3)))];
  const batches = snippets.map((once, index) => loopOf(once, areAsync[index]));
  const counts = [1, 1, 1];
  for (const [index, batch] of batches.entries()) {
    // The batch grows until the optimiser has had its time.
    for (let started = clock(), elapsed = 0; elapsed < SHORTEST_BATCH_NS || since(started) < WARM_UP_NS; ) {
      [elapsed] = await timeBatch(batch, counts[index]);
      counts[index] *= elapsed < SHORTEST_BATCH_NS ? 2 : 1;
    }
  }
  const [lines, started] = [/** @type {string[]} */ ([]), clock()];
  for (let round = 0; round < MOST_ROUNDS; round++) {
    if (round >= FEWEST_ROUNDS && since(started) > (round < USUAL_ROUNDS ? LONGEST_NS : USUAL_NS)) break;
    for (const index of round % 2 ? [0, 1, 2] : [2, 1, 0]) {
      const [elapsed, isDisturbed] = await timeBatch(batches[index], counts[index]);
      lines.push(`${index} ${counts[index]} ${elapsed} 0 ${Number(isDisturbed)}\n`);
    }
  }
  fs.writeFileSync(batchesPath, lines.join(""));
  // The setup may have left a server or a timer.
  process.exit(0);
}

Object.assign(globalThis, { require: require("module").createRequire(`${process.cwd()}/`), [Symbol.for("fermiscope")]: measure });
