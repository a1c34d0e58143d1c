// Notes where the program awaits a promise, and when a call holds the event loop.
"use strict";

/** @typedef {{ trace: import("./fermiscope-journal.cjs").Trace | number, unit: number, start: number }} Wait */

const { setInterval } = require("timers");
const { guarded } = require("./fermiscope-inspector.cjs");
const { here, now, record, shortcut, stackOf, subjectOf } = require("./fermiscope-journal.cjs");

/** Stacks are costly. They may take this share of the time, and this much at once. */
const [ALLOWED_SHARE, ALLOWED_NS] = [0.1, 50e6];
/** The wait for a promise that is never settled would be kept for ever. */
const MOST_PENDING = 10_000;
const [TURN_MS, SHORTEST_HOLD_NS] = [5, 20e6];

/** By the promise that V8 makes for an `await` or a `then`. @type {WeakMap<Promise<unknown>, Wait>} */
const waits = new WeakMap();
/** @type {Set<Wait>} */
const pending = new Set();
/** The time at which all that stacks have taken will have been earned. */
let [paidAt, turnedAt] = [0, 0];
const [AWAIT, HOLD] = ["await", "hold"].map((kind) => subjectOf(kind, ""));
/** The request that the running job is part of, as far as the waits that were noted show. */
let [unit, requests] = [0, 0];
let isInJob = false;
/** One event resumes a function, and then each that awaits it. Only the first of the user's has waited for the event. */
let hasResumed = false;

/** @param {number} since */
function charge(since) {
  paidAt = Math.max(paidAt, since) + (now() - since) / ALLOWED_SHARE;
}

/** @type {(promise: Promise<unknown>, parent?: Promise<unknown>) => void} */
function init(promise, parent) {
  if (!parent) return;
  const start = now();
  if (!shortcut.stack && paidAt - start > ALLOWED_NS / ALLOWED_SHARE) return;
  if (pending.size >= MOST_PENDING) pending.clear();
  const wait = { trace: shortcut.stack || here(guardedInit), unit, start };
  if (!shortcut.stack) charge(start);
  waits.set(promise, wait);
  pending.add(wait);
}
const guardedInit = guarded(init);

/** @type {(wait: Wait, end: number) => boolean} */
function note(wait, end) {
  const stack = typeof wait.trace === "number" ? wait.trace : stackOf(wait.trace);
  return stack > 0 && record(AWAIT, stack, wait.unit, wait.start, end) > 0;
}

/** @param {Promise<unknown>} promise */
function before(promise) {
  [isInJob, shortcut.stack] = [true, 0];
  const wait = waits.get(promise);
  if (!wait) return;
  pending.delete(wait);
  unit = wait.unit;
  const end = now();
  hasResumed ||= note(wait, end);
  if (typeof wait.trace !== "number") charge(end);
  if (hasResumed && !turnedAt) turn();
}

/** The loop has had a turn. @param {number} [rest] The time since the last that it was due to be idle. */
function turn(rest = 0) {
  const time = now();
  if (!turnedAt) setInterval(guarded(turn), TURN_MS, TURN_MS * 1e6).unref();
  else if (time - turnedAt - rest >= SHORTEST_HOLD_NS) record(HOLD, 0, 0, turnedAt, time);
  turnedAt = time;
}

/** Returns what notes the waits that have not ended. */
exports.start = () => {
  require("v8").promiseHooks.createHook({
    init: guardedInit,
    before: guarded(before),
    after: () => void ([isInJob, shortcut.stack] = [false, 0]),
    settled: () => void (hasResumed &&= isInJob),
  });
  require("diagnostics_channel").subscribe("http.server.request.start", guarded(() => ((unit = ++requests), turn())));
  return () => pending.forEach((wait) => note(wait, 0));
};
