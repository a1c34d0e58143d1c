// Wraps the lowest calls by which libraries ask others for something. Profiles leave this file's frames out.
"use strict";

/** @typedef {(values: any[], self: any) => unknown} Describe */
/** @typedef {(original: Function, self: any, values: any[], wrapper: Function) => unknown} Around */
/** @typedef {(end: () => void, result: any, values: any[], self: any) => void} Ending */

const { guarded } = require("./fermiscope-inspector.cjs");
const { begin, originOf } = require("./fermiscope-journal.cjs");
const { apply } = Reflect;

/** A pool runs a query later, with none of the caller's frames. By its text: where it came from. @type {Map<string, ReturnType<typeof originOf>[]>} */
const queued = new Map();
const MOST_QUEUED = 1000;
/** @type {WeakMap<object, () => void> | undefined} */
let promised;

/** @type {(describe: Describe, values: any[], self: unknown) => string} */
function textOf(describe, values, self) {
  try {
    return String(describe(values, self));
  } catch {
    // The call is about to refuse these arguments.
    return "";
  }
}

/** @type {Ending} */
const atOnce = (end) => end();

/** With a callback, or else with what it returns. `then` would hide a rejection that the program does not handle. @type {Ending} */
const later = (end, result) => {
  if (!promised) require("v8").promiseHooks.onSettled((/** @type {object} */ promise) => promised?.get(promise)?.());
  promised ??= new WeakMap();
  if (require("util").types.isPromise(result)) promised.set(result, end);
  else if (typeof result?.once === "function") result.once("end", end);
  else end();
};

/** @type {(kind: string, describe: Describe, ending: Ending) => Around} */
const asks = (kind, describe, ending) => (original, self, values, wrapper) => {
  const text = textOf(describe, values, self);
  const [end, callback] = [begin(queued.get(text)?.shift() ?? originOf(kind, text, wrapper)), values.at(-1)];
  if (ending === later && typeof callback === "function") {
    /** @this {unknown} @param {unknown[]} results */
    values[values.length - 1] = function (...results) {
      end();
      return apply(callback, this, results);
    };
    return apply(original, self, values);
  }
  /** @type {() => void} */
  let finish = end;
  try {
    const result = apply(original, self, values);
    finish = guarded(() => ending(end, result, values, self));
    return result;
  } finally {
    finish();
  }
};

/** @type {(kind: string, describe: Describe) => Around} */
const queues = (kind, describe) => (original, self, values, wrapper) => {
  const text = textOf(describe, values, self);
  if (queued.size >= MOST_QUEUED) queued.forEach((origins, key) => origins.length || queued.delete(key));
  if (!queued.has(text)) queued.set(text, []);
  const origins = queued.get(text);
  if (origins && origins.length < MOST_QUEUED) origins.push(originOf(kind, text, wrapper));
  return apply(original, self, values);
};

/** @type {Describe} */
const statement = ([query]) => query.text ?? query.sql ?? query.cursor?.text ?? query;
/** @type {Describe} */
const first = ([value]) => value;
const PREPARED = asks("sqlite", (_, prepared) => prepared.source, atOnce);
/** @type {WeakSet<object>} */
const statementClasses = new WeakSet();

/** better-sqlite3 shows the class of its statements only by making one. @type {Around} */
function prepares(original, self, values) {
  const prepared = apply(original, self, values);
  const shared = Object.getPrototypeOf(prepared);
  if (!statementClasses.has(shared)) wrap(shared, "run get all iterate", PREPARED);
  statementClasses.add(shared);
  return prepared;
}

/** @type {Describe} */
const spawned = ([{ file, args }]) => (args[1] === "-c" && file.endsWith("sh") ? args[2] : file);
const MYSQL = asks("mysql", statement, later);

/** The end of a package's file, the way from its exports to an object, the methods of that, and what they do. @type {[string, string, string, Around][]} */
const HOOKS = [
  ["/pg/lib/client.js", "prototype", "query", asks("postgresql", statement, later)],
  ["/pg-pool/index.js", "prototype", "query", queues("postgresql", statement)],
  ["/mysql2/lib/base/connection.js", "prototype", "query execute", MYSQL],
  ["/mysql2/lib/connection.js", "prototype", "query? execute?", MYSQL],
  ["/mysql2/lib/base/pool.js", "prototype", "query execute", queues("mysql", statement)],
  ["/mysql2/lib/pool.js", "prototype", "query? execute?", queues("mysql", statement)],
  ["/better-sqlite3/lib/database.js", "prototype", "prepare", prepares],
  ["/better-sqlite3/lib/database.js", "prototype", "exec", asks("sqlite", ([text]) => `FOR EACH ROW ${text}`, atOnce)],
  ["/ioredis/built/Redis.js", "default.prototype", "sendCommand", asks("redis", ([command]) => command.name, later)],
  ["/@redis/client/dist/lib/client/commands-queue.js", "default.prototype", "addCommand", asks("redis", ([[name]]) => name, later)],
  ["http", "Agent.prototype", "addRequest", asks("http", ([it]) => `${it.method} ${it.host} ${it.path}`, (end, _, [request]) => request.once("close", end))],
  ["child_process", "ChildProcess.prototype", "spawn", asks("process", spawned, (end, _, __, child) => child.once("exit", end))],
  ["child_process", "", "spawnSync execSync execFileSync", asks("process", first, atOnce)],
  ["", "", "fetch?", asks("http", ([to, options]) => `${options?.method ?? to.method ?? "GET"}  ${to.url ?? to}`, later)],
];

/** A name that ends in `?` is that of a method which only some versions have there. @type {(owner: any, names: string, around: Around) => void} */
function wrap(owner, names, around) {
  for (const written of names.split(" ")) {
    const name = written.replace("?", "");
    if (name !== written && !Object.hasOwn(owner, name)) continue;
    const original = owner[name];
    /** @this {unknown} @param {unknown[]} values @returns {unknown} */
    const wrapper = function (...values) {
      return around(original, this, values, wrapper);
    };
    const { prototype: _, arguments: __, caller: ___, ...properties } = Object.getOwnPropertyDescriptors(original);
    owner[name] = Object.defineProperties(wrapper, properties);
  }
}

/** @type {(exported: unknown, hook: (typeof HOOKS)[number]) => void} */
const hook = guarded((/** @type {any} */ exported, [, way, names, around]) => {
  wrap(way.split(".").reduce((/** @type {any} */ outer, /** @type {string} */ name) => (name ? outer[name] : outer), exported), names, around);
});

exports.start = () => {
  for (const line of HOOKS.filter(([file]) => !file.startsWith("/"))) hook(line[0] ? require(line[0]) : globalThis, line);
  // `import` of a CommonJS package comes this way too.
  wrap(require("module").prototype, "load", (original, module, values) => {
    const result = apply(original, module, values);
    for (const line of HOOKS) if (line[0].startsWith("/") && values[0].endsWith(line[0])) hook(module.exports, line);
    return result;
  });
};
