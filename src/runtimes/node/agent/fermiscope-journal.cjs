// Writes down what the program waits for, in the lines that `runtimes/journal` reads.
"use strict";

/** A stack that is only looked at if that is needed. @typedef {{ stack?: unknown }} Trace */
/** Where an operation came from. @typedef {{ stack: number, unit: number }} Origin */
/** What is known of one text. @typedef {{ stack: number, turn: { unit: number }, kind: string, subject: number, times: number, hasVaried: boolean, follows: Set<number> }} Site */

// The program's tests may replace these.
const { closeSync, openSync, writeSync } = require("fs");
const { setInterval } = require("timers");
const { captureStackTrace } = Error;
const { set } = Reflect;
const clock = process.hrtime;
const { guarded, idsOfThisThread } = require("./fermiscope-inspector.cjs");

const [DEEPEST_STACK, LONGEST_TEXT, MOST_REMEMBERED, LARGEST_BUFFER] = [24, 4000, 20_000, 1 << 16];
/** A stack costs 30 µs. So once a text has come from one place this often, only one in `CHECKS` is looked at. */
const [TRUSTED, CHECKS] = [500, 16];
const [pid, thread] = idsOfThisThread();
const file = `${__dirname}/journal-node-${pid}-${thread}`;
/** @type {Map<string, number>} */
const ids = new Map();
/** By text. @type {Map<string, Site>} */
const sites = new Map();
/** The last request that had a text of this shape, whatever its values. @type {Map<string, { unit: number }>} */
const turns = new Map();
let [buffer, lastId, lastSubject, requestsBegun, requestsEnded] = ["", 0, 0, 0, 0];
/** The stack of the operation that the running job has begun, if that is one of very many. */
const shortcut = { stack: 0 };

/** In nanoseconds. A double holds them to within a few, even after years. */
function now() {
  const [seconds, nanoseconds] = clock();
  return seconds * 1e9 + nanoseconds;
}

const flush = guarded(() => {
  // `appendFileSync` would call whatever the program has put in the place of these.
  const [descriptor, bytes] = [openSync(file, "a", 0o600), Buffer.from(buffer)];
  buffer = "";
  try {
    for (let written = 0; written < bytes.length; ) written += writeSync(descriptor, bytes, written);
  } finally {
    closeSync(descriptor);
  }
});

/** @param {string} line */
function write(line) {
  buffer += line;
  if (buffer.length > LARGEST_BUFFER) flush();
}

/** @type {(key: string, describe: (id: number) => string) => number} */
function define(key, describe) {
  let id = ids.get(key);
  if (!id) {
    write(describe((id = ++lastId)));
    if (ids.size < MOST_REMEMBERED) ids.set(key, id);
  }
  return id;
}

/** Leaves out `above` and what it has called. @param {Function} above */
function here(above) {
  const limit = Error.stackTraceLimit;
  /** @type {Trace} */
  const trace = {};
  // Unlike an assignment, this does not throw if the program has frozen `Error`.
  set(Error, "stackTraceLimit", DEEPEST_STACK);
  captureStackTrace(trace, above);
  set(Error, "stackTraceLimit", limit);
  return trace;
}

/** @type {(error: Error, sites: NodeJS.CallSite[]) => NodeJS.CallSite[]} */
const asSites = (_, frames) => frames;

/** @param {NodeJS.CallSite} site */
function describeSite(site) {
  const places = [site.getLineNumber(), site.getColumnNumber(), site.getEnclosingLineNumber(), site.getEnclosingColumnNumber()];
  const names = [site.getFunctionName(), site.getFileName()].map((name) => (name ?? "").replace(/[\t\n]/g, " "));
  return `\t${places.map((place) => place ?? 0).join("\t")}\t${names.join("\t")}`;
}

/** The id of the user's own frames on its stack, or 0 if there are none. @param {Trace} trace */
function stackOf(trace) {
  const prepare = Error.prepareStackTrace;
  set(Error, "prepareStackTrace", asSites);
  const frames = trace.stack;
  set(Error, "prepareStackTrace", prepare);
  /** @type {NodeJS.CallSite[]} */
  const own = [];
  let key = "";
  for (const site of Array.isArray(frames) ? frames : []) {
    const name = site.getFileName();
    if (!name || name.startsWith("node:") || name.includes("/node_modules/") || name.startsWith(__dirname)) continue;
    key += site.getPosition() + name;
    own.push(site);
  }
  return key ? define(key, (id) => `S\t${id}${own.map(describeSite).join("")}\n`) : 0;
}

/** @type {(kind: string, text: string) => number} */
function subjectOf(kind, text) {
  const clipped = text.slice(0, LONGEST_TEXT);
  return define(`${kind} ${clipped}`, (id) => `T\t${id}\t${kind}\t${clipped.replaceAll("\n", "\x1f").replaceAll("\0", " ")}\n`);
}

/** An end of 0 has not come. @type {(subject: number, stack: number, unit: number, start: number, end: number) => number} */
function record(subject, stack, unit, start, end) {
  write(`E\t${++lastId}\t${subject}\t${stack}\t${thread}\t${unit}\t${start}\t${end}\n`);
  return lastId;
}

/** @type {(kind: string, text: string, above: Function) => Origin & { subject: number }} */
function originOf(kind, text, above) {
  let site = sites.get(text);
  if (site?.kind !== kind) {
    const shape = text.slice(0, LONGEST_TEXT).replace(/'[^']*'|\b[a-f]*\d[\w-]*/g, "");
    const turn = turns.get(shape) ?? { unit: 0 };
    if (turns.size < MOST_REMEMBERED) turns.set(shape, turn);
    site = { kind, subject: subjectOf(kind, text), stack: 0, turn, times: 0, hasVaried: false, follows: new Set() };
    if (sites.size < MOST_REMEMBERED) sites.set(text, site);
  }
  const isKnown = ++site.times > TRUSTED && !site.hasVaried && site.follows.has(lastSubject) && site.times % CHECKS > 0;
  if (!isKnown) {
    const stack = stackOf(here(above));
    site.hasVaried ||= site.times > 1 && stack !== site.stack;
    site.stack = stack;
    if (site.follows.size < CHECKS) site.follows.add(lastSubject);
  }
  [lastSubject, shortcut.stack] = [site.subject, isKnown ? site.stack : 0];
  // To follow each request would slow every promise. So it counts for one that is open and has not had it yet, if any.
  site.turn.unit = Math.min(Math.max(site.turn.unit, requestsEnded) + 1, requestsBegun);
  return { subject: site.subject, stack: site.stack, unit: site.turn.unit };
}

/** Returns what ends the operation, and may be called again to end it later. @param {ReturnType<typeof originOf>} origin */
function begin({ subject, stack, unit }) {
  const start = now();
  let span = 0;
  return () => void (span ? write(`=\t${span}\t${now()}\n`) : (span = record(subject, stack, unit, start, now())));
}

function start() {
  const { subscribe } = require("diagnostics_channel");
  subscribe("http.server.request.start", () => requestsBegun++);
  subscribe("http.server.response.finish", () => requestsEnded++);
  setInterval(() => buffer && flush(), 250).unref();
  // An empty journal says that there was nothing to record.
  flush();
}

module.exports = { begin, flush, here, now, originOf, record, shortcut, stackOf, start, subjectOf };
