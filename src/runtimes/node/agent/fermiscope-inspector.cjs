// What the agent's parts share: the way to V8, the cost of their work, and the way to report a fault without harming the program.
"use strict";

/** @import { Session } from "inspector" */

// The program's tests may replace these.
const { readlinkSync, symlinkSync } = require("fs");
const [clock, cpuUsage] = [process.hrtime.bigint, process.cpuUsage];

/** As the system knows them, where it tells. */
function idsOfThisThread() {
  const [pid, , thread] = process.platform === "linux" ? readlinkSync("/proc/thread-self").split("/") : [];
  return [pid ?? process.pid, thread ?? process.pid + require("worker_threads").threadId];
}

/** Leaves this process's first fault for hooks.rs, as agent.h does. @param {unknown} error */
function noteFault(error) {
  try {
    symlinkSync(String(error).slice(0, 200), `${__filename}.fault-${process.pid}`);
  } catch {
    // An earlier fault is noted, or the run is over.
  }
}

/** @type {<Values extends unknown[]>(action: (...values: Values) => void) => (...values: Values) => void} */
const guarded = (action) => (...values) => {
  try {
    action(...values);
  } catch (error) {
    noteFault(error);
  }
};

/**
 * Runs some work of ours, and returns its cost in milliseconds. A wait for a core is left out, or a busy machine would
 * put the next such work off until the program has ended.
 * @param {() => void} work
 */
function costOf(work) {
  const [began, used] = [clock(), cpuUsage()];
  work();
  const { user, system } = cpuUsage(used);
  return Math.min(Number(clock() - began) / 1e6, (user + system) / 1e3);
}

/** A thread's own session answers at once. @type {(session: Session, method: string, parameters?: object) => any} */
function ask(session, method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => (error ? noteFault(error) : (answer = result)));
  return answer;
}

module.exports = { ask, costOf, guarded, idsOfThisThread, noteFault };
