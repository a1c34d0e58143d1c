// Writes down what the program waits for, in the lines that `runtimes/journal` reads.
"use strict";

/** @import { AsyncLocalStorage } from "async_hooks" */
/** A request that the program serves. @typedef {{ id: number, response: { writableEnded: boolean } }} Served */
/** Where something began. Its stack is only looked at if that is needed. @typedef {{ stack?: unknown, served?: Served, unit: number }} Origin */

// The program's tests may replace these.
const { appendFileSync, readlinkSync } = require("fs");
const { setInterval } = require("timers");
const { captureStackTrace } = Error;
const clock = process.hrtime;
const { guarded } = require("./fermiscope-inspector.cjs");

const [DEEPEST_STACK, LONGEST_TEXT, MOST_REMEMBERED, LARGEST_BUFFER] = [24, 4000, 20_000, 1 << 16];
const [pid, , thread] = readlinkSync("/proc/thread-self").split("/");
const file = `${__dirname}/journal-node-${pid}-${thread}`;
/** @type {Map<string, number>} */
const ids = new Map();
/** @type {AsyncLocalStorage<Served> | undefined} */
let serving;
let [buffer, lastId] = ["", 0];

/** In nanoseconds. A double holds them to within a few, even after years. */
function now() {
  const [seconds, nanoseconds] = clock();
  return seconds * 1e9 + nanoseconds;
}

const flush = guarded(() => {
  appendFileSync(file, buffer, { mode: 0o600 });
  buffer = "";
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
  const [served, limit] = [serving?.getStore(), Error.stackTraceLimit];
  // What belongs to no request that is still open may be that of any.
  /** @type {Origin} */
  const origin = { served, unit: !serving ? 0 : served && !served.response.writableEnded ? served.id : ++lastId };
  Error.stackTraceLimit = DEEPEST_STACK;
  captureStackTrace(origin, above);
  Error.stackTraceLimit = limit;
  return origin;
}

/** @type {(error: Error, sites: NodeJS.CallSite[]) => NodeJS.CallSite[]} */
const asSites = (_, sites) => sites;

/** @param {NodeJS.CallSite} site */
function describeSite(site) {
  const places = [site.getLineNumber(), site.getColumnNumber(), site.getEnclosingLineNumber(), site.getEnclosingColumnNumber()];
  const names = [site.getFunctionName(), site.getFileName()].map((name) => (name ?? "").replace(/[\t\n]/g, " "));
  return `\t${places.map((place) => place ?? 0).join("\t")}\t${names.join("\t")}`;
}

/** The id of the user's own frames on its stack, or 0 if there are none. @param {Origin} origin */
function stackOf(origin) {
  const prepare = Error.prepareStackTrace;
  Error.prepareStackTrace = asSites;
  const sites = origin.stack;
  Error.prepareStackTrace = prepare;
  /** @type {NodeJS.CallSite[]} */
  const own = [];
  let key = "";
  for (const site of Array.isArray(sites) ? sites : []) {
    const name = site.getFileName();
    if (!name || name.startsWith("node:") || name.includes("/node_modules/") || name.startsWith(__dirname)) continue;
    key += site.getPosition() + name;
    own.push(site);
  }
  return key ? define(key, (id) => `S\t${id}${own.map(describeSite).join("")}\n`) : 0;
}

/** An end of 0 has not come. @type {(kind: string, text: string, stack: number, unit: number, start: number, end: number) => number} */
function record(kind, text, stack, unit, start, end) {
  const clipped = text.slice(0, LONGEST_TEXT);
  const subject = define(`${kind} ${clipped}`, (id) => `T\t${id}\t${kind}\t${clipped.replaceAll("\n", "\x1f").replaceAll("\0", " ")}\n`);
  write(`E\t${++lastId}\t${subject}\t${stack}\t${thread}\t${unit}\t${start}\t${end}\n`);
  return lastId;
}

/** Returns what ends the operation, and may be called again to end it later. @type {(kind: string, text: string, origin: Origin) => () => void} */
function begin(kind, text, origin) {
  const stack = stackOf(origin);
  const [unit, start] = [origin.unit, now()];
  let span = 0;
  return guarded(() => (span ? write(`=\t${span}\t${now()}\n`) : (span = record(kind, text, stack, unit, start, now()))));
}

/** @type {<Result>(origin: Origin, action: () => Result) => Result} */
const asPartOf = ({ served }, action) => (serving && served ? serving.run(served, action) : action());

function start() {
  const noteRequest = guarded((/** @type {any} */ { response }) => {
    serving ??= new (require("async_hooks").AsyncLocalStorage)();
    serving.enterWith({ id: ++lastId, response });
  });
  require("diagnostics_channel").subscribe("http.server.request.start", noteRequest);
  setInterval(() => buffer && flush(), 250).unref();
  // An empty journal says that there was nothing to record.
  flush();
}

module.exports = { asPartOf, begin, flush, here, now, record, stackOf, start };
