// Counts calls with V8's precise coverage, which is exact even in optimised code.
"use strict";

const { ask } = require("./fermiscope-inspector.cjs");

/** @import { Profiler, Session } from "inspector" */
/** @typedef {{ functionName: string, url: string, lineNumber: number, columnNumber: number }} Frame */
/** A function that ran. `work` is the length of its code, each part as often as it ran. */
/** @typedef {{ scriptId: string, url: string, name: string, start: number, end: number, calls: number, work: number }} Ran */

/** V8 puts a function at the start of its parameters, and coverage at the start of its text. */
const UP_TO_PARAMETERS = /[^()=;{}]*(?=\()/y;

/** Each range counts in place of the one around it, and comes after that. @param {Profiler.CoverageRange[]} ranges */
function workOf(ranges) {
  /** @type {Profiler.CoverageRange[]} */
  const around = [];
  let work = 0;
  for (const range of ranges) {
    while (around.length && around[0].endOffset <= range.startOffset) around.shift();
    work += (range.count - (around[0]?.count ?? 0)) * (range.endOffset - range.startOffset);
    around.unshift(range);
  }
  return work;
}

class Counter {
  /** By script and place. @type {Map<string, Ran>} */
  all = new Map();
  tallies = new Set([this.all]);
  /** @type {Map<string, { text: string, lineStarts: number[] }>} */
  sources = new Map();

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    ask(session, "Profiler.enable");
    // Without the counts of blocks, V8 would turn its optimiser off.
    ask(session, "Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  }

  /** V8 starts again from zero each time. */
  addUp() {
    /** @type {Profiler.ScriptCoverage[]} */
    const scripts = ask(this.session, "Profiler.takePreciseCoverage").result;
    for (const { scriptId, url, functions } of scripts.filter(({ url }) => url && !url.includes("/fermiscope-"))) {
      // A call that was under way at the last reading has counts only for its blocks.
      for (const { functionName: name, ranges } of functions.filter(({ ranges }) => ranges.some((it) => it.count))) {
        const [{ startOffset: start, endOffset: end, count: calls }] = ranges;
        const [key, work] = [`${scriptId} ${start} ${end}`, workOf(ranges)];
        for (const tally of this.tallies) {
          const known = tally.get(key) ?? { scriptId, url, name, start, end, calls: 0, work: 0 };
          tally.set(key, { ...known, calls: known.calls + calls, work: known.work + work });
        }
      }
    }
  }

  /** Returns what ends the trace, and gives the functions that ran meanwhile. */
  trace() {
    /** @type {Map<string, Ran>} */
    const tally = new Map();
    this.addUp();
    this.tallies.add(tally);
    return () => (this.addUp(), this.tallies.delete(tally), tally);
  }

  /** The debugger must be on. @param {string} scriptId */
  source(scriptId) {
    let source = this.sources.get(scriptId);
    if (!source) {
      /** @type {string} */
      const text = ask(this.session, "Debugger.getScriptSource", { scriptId }).scriptSource;
      source = { text, lineStarts: [0, ...Array.from(text.matchAll(/\n/g), (match) => match.index + 1)] };
      this.sources.set(scriptId, source);
    }
    return source;
  }

  /** Each function as the frame of a CPU profile. Node's own code ran before we did, so its counts would be short. */
  functions() {
    this.addUp();
    const inFiles = [...this.all.values()].filter(({ url, calls }) => calls && !url.startsWith("node:"));
    return inFiles.map(({ scriptId, url, name, start, calls }) => {
      const { text, lineStarts } = this.source(scriptId);
      UP_TO_PARAMETERS.lastIndex = start;
      const at = start || name ? start + (UP_TO_PARAMETERS.exec(text)?.[0].length ?? 0) : 0;
      let [lineNumber, after] = [0, lineStarts.length];
      while (after - lineNumber > 1) {
        const middle = (lineNumber + after) >> 1;
        [lineNumber, after] = lineStarts[middle] <= at ? [middle, after] : [lineNumber, middle];
      }
      return { frame: { functionName: name, url, lineNumber, columnNumber: at - lineStarts[lineNumber] }, calls };
    });
  }
}

exports.Counter = Counter;
