// Node loads this before the program, in each of its threads. It drives V8's own profilers, and appends what they
// give to a file as lines of JSON. Whatever goes wrong, it notes the fault and lets the program run.
"use strict";

/** @import { HeapProfiler, Profiler, Session } from "inspector" */
/** @typedef {(record: object) => void} Write */
/** @typedef {{ watched: import("./fermiscope-counter.cjs").Frame[], burstMs: number }} Counting */

/** @type {{ folder: string, periodUs: number, heapInterval: number, firstWalkBytes: number, counting?: Counting } & Record<"countsAllAllocations" | "hasPlannedEnd" | "recordsOperations" | "recordsAwaits", boolean>} */
// @ts-expect-error: mod.rs puts the value here.
const { folder, periodUs, heapInterval, firstWalkBytes, counting, countsAllAllocations, hasPlannedEnd, recordsOperations, recordsAwaits } = SETTINGS;
const loaded = Number(process.hrtime.bigint()) / 1e6;
const fs = require("fs");
const threads = require("worker_threads");
const { ask, costOf, guarded, idsOfThisThread, noteFault } = require("./fermiscope-inspector.cjs");
// The program's tests may replace these.
const { appendFileSync, existsSync, rmSync } = fs;
const { setInterval, setTimeout } = require("timers");
const clock = process.hrtime.bigint;
const stringify = JSON.stringify;

const SAVE = Symbol.for("fermiscope");
const WALK = "fermiscope walk";
const SWITCH_BURST = "fermiscope burst";
/** The first burst of watching starts with the program. Each is followed by a rest as long. */
const BURSTS = 3;
const HELPER = "fermiscope's helper";
/** Not before it is guarded, as Node can be built without it. */
const newSession = () => new (require("inspector").Session)();
const milliseconds = () => Number(clock()) / 1e6;
const fileOfThisThread = () => `${folder}/node-${idsOfThisThread().join("-")}.jsonl`;

const savedScripts = new Set();

/**
 * A loader such as tsx or jest compiles in memory, and only the debugger knows the code and its source map.
 * @param {Session} session
 */
function compiledScripts(session) {
  /** @typedef {import("inspector").Debugger.ScriptParsedEventDataType} Script */
  /** @type {Script[]} */
  const parsed = [];
  /** @param {{ params: Script }} event */
  const note = ({ params }) => params.sourceMapURL && !params.url.includes("/node_modules/") && parsed.push(params);
  // Leaving the debugger would clear a coverage tool's counts.
  if (process.env.NODE_V8_COVERAGE) return {};
  session.on("Debugger.scriptParsed", note);
  ask(session, "Debugger.enable");
  /** @param {Script} script */
  const source = ({ url, scriptId }) => [url, ask(session, "Debugger.getScriptSource", { scriptId }).scriptSource];
  const scripts = Object.fromEntries(parsed.filter(({ scriptId }) => !savedScripts.has(scriptId) && savedScripts.add(scriptId)).map(source));
  ask(session, "Debugger.disable");
  session.off("Debugger.scriptParsed", note);
  return scripts;
}

/** Returns what saves the last part. @type {(session: Session, write: Write) => () => void} */
function profileTime(session, write) {
  const { profile, profileEnd } = require("inspector").console;
  let part = 0;
  let due = 0;
  const urls = new Set();
  let explainedUrls = 0;
  /** @param {{ params: Profiler.ConsoleProfileFinishedEventDataType }} event */
  const writeOurs = ({ params }) => {
    if (!params.title?.startsWith("fermiscope")) return;
    write(params);
    for (const { callFrame: { url } } of params.profile.nodes) if (!/^$|^node:|\/node_modules\/|\/fermiscope-/.test(url)) urls.add(url);
  };
  session.on("Profiler.consoleProfileFinished", guarded(writeOurs));
  ask(session, "Profiler.enable");
  ask(session, "Profiler.setSamplingInterval", { interval: periodUs });
  profile(`fermiscope ${part}`);
  // One part starts before the other ends, as stopping the profiler would make it list all code again.
  const savePart = guarded(() => {
    const before = milliseconds();
    if (before < due) return;
    const cost = costOf(() => {
      profile(`fermiscope ${part + 1}`);
      profileEnd(`fermiscope ${part++}`);
    });
    due = before + Math.max(20, 50 * cost);
    // A test runner kills its workers, which then have no other chance.
    if ((threads.parentPort || process.send) && urls.size > explainedUrls) write({ scripts: compiledScripts(session) });
    explainedUrls = urls.size;
  });
  // A thread that is killed saves nothing more, and a worker often is as soon as it has answered.
  setInterval(savePart, 250).unref();
  /** @type {[any, string]} */
  const [port, method] = threads.parentPort ? [threads.parentPort, "postMessage"] : [process, "send"];
  const post = port[method];
  if (post) {
    const value = (/** @type {unknown[]} */ ...values) => (savePart(), post.apply(port, values));
    Object.defineProperty(port, method, { value, writable: true, configurable: true });
  }
  return () => profileEnd(`fermiscope ${part}`);
}

/** @type {typeof profileTime} */
function profileHeap(session, write) {
  // An inlined function's objects would count as its caller's.
  require("v8").setFlagsFromString("--no-turbo-inlining");
  if (parseInt(process.versions.v8) >= 12) require("v8").setFlagsFromString("--no-maglev-inlining");
  // V8 forgets the file and lines of a script that has run to its end, unless coverage holds on to it.
  ask(session, "Profiler.enable");
  if (!process.env.NODE_V8_COVERAGE) ask(session, "Profiler.startPreciseCoverage");
  ask(session, "HeapProfiler.startSampling", {
    samplingInterval: heapInterval,
    includeObjectsCollectedByMajorGC: countsAllAllocations,
    includeObjectsCollectedByMinorGC: countsAllAllocations,
  });
  const walks = threads.isMainThread && !countsAllAllocations ? require("./fermiscope-walks.cjs").start(firstWalkBytes) : undefined;
  Object.defineProperty(globalThis, Symbol.for(WALK), { value: walks?.walkIfDue });
  return () => {
    const { profile } = ask(session, "HeapProfiler.getSamplingProfile");
    const { arrayBuffers, heapUsed } = process.memoryUsage();
    const totals = { bufferBytes: Math.max(walks?.mostBufferBytes() ?? 0, arrayBuffers), keptBufferBytes: arrayBuffers, usedBytes: heapUsed };
    write({ ...snapshot(milliseconds() - (walks?.milliseconds() ?? 0), profile), ...totals });
    walks?.walkIfDue(require("./fermiscope-walks.cjs").programsBytes(profile.head), true);
  };
}

/** @type {(time: number, profile: HeapProfiler.SamplingHeapProfile) => object} */
const snapshot = (time, { head }) => ({ time, heap: { head } });

/** @type {(session: Session, write: Write, counting: Counting) => () => void} */
function countCalls(session, write, { watched }) {
  write({ isCounting: true });
  const counter = new (require("./fermiscope-counter.cjs").Counter)(session);
  const isWatching = threads.isMainThread && watched.length > 0;
  const builtIns = isWatching ? require("./fermiscope-built-ins.cjs").watchBuiltIns() : () => [];
  const watches = isWatching ? require("./fermiscope-watch.cjs").watchFunctions(counter, watched) : undefined;
  // The helper's next request can still come while the counts are saved, or after.
  let hasEnded = false;
  Object.defineProperty(globalThis, Symbol.for(SWITCH_BURST), { value: (/** @type {boolean} */ isOn) => hasEnded || watches?.switchBurst(isOn) });
  return () => {
    hasEnded = true;
    watches?.switchBurst(false);
    ask(session, "Debugger.enable");
    write({ functions: counter.functions(), repeats: [...(watches?.repeats() ?? []), ...builtIns()] });
    ask(session, "Debugger.disable");
  };
}

/** Returns what saves the last of it. */
function keepJournal() {
  const journal = require("./fermiscope-journal.cjs");
  journal.start();
  require("./fermiscope-operations.cjs").start();
  const noteOpenWaits = recordsAwaits ? require("./fermiscope-awaits.cjs").start() : () => {};
  return () => (noteOpenWaits(), journal.flush());
}

function start() {
  if (SAVE in globalThis) return;
  const file = fileOfThisThread();
  /** @type {Write} */
  const write = (record) => appendFileSync(file, `${stringify(record)}\n`);
  const saveJournal = recordsOperations ? keepJournal() : () => {};
  const session = newSession();
  session.connect();
  const saveLast = counting ? countCalls(session, write, counting) : (heapInterval ? profileHeap : profileTime)(session, write);
  const started = [loaded, milliseconds()];
  const save = guarded(() => {
    const began = milliseconds();
    saveLast();
    saveJournal();
    write({ scripts: compiledScripts(session) });
    write({ busy: [started, [began, milliseconds()]] });
  });
  Object.defineProperty(globalThis, SAVE, { value: save });
  process.once("exit", save);
  if (threads.isMainThread && (hasPlannedEnd || counting?.watched.length || (heapInterval && !countsAllAllocations))) {
    const hasLeft = new Int32Array(new SharedArrayBuffer(4));
    const helper = new threads.Worker(__filename, { workerData: { [HELPER]: { file, hasLeft } }, env: {}, execArgv: [] });
    helper.on("error", noteFault).unref();
    // Node would print that it waits for a debugger. The helper's goodbye is read only while this thread waits.
    process.once("exit", () => {
      helper.postMessage("leave");
      Atomics.wait(hasLeft, 0, 0, 2000);
      Atomics.wait(hasLeft, 0, 1, 5);
    });
  }
}

/**
 * A thread of ours, which can reach the others even while they are in a loop.
 * @param {{ file: string, hasLeft: Int32Array }} shared
 */
function help({ file, hasLeft }) {
  const session = newSession();
  const started = milliseconds();
  const leave = () => {
    session.disconnect();
    Atomics.store(hasLeft, 0, 1);
    Atomics.notify(hasLeft, 0);
  };
  threads.parentPort?.once("message", leave);
  /** What is still under way when it leaves is bound to fail. @type {typeof guarded} */
  const untilLeft = (action) => guarded((...values) => hasLeft[0] || action(...values));
  // While a session of another thread is connected, a stop at a breakpoint waits for that session. So it stays only
  // for each question. The main thread refuses one while it is in the agent's own code.
  /** @type {(step: number, burstMs: number) => void} */
  const switchBurst = untilLeft((step, burstMs) => {
    const expression = `globalThis[Symbol.for("${SWITCH_BURST}")](${step % 2 === 0})`;
    session.connectToMainThread();
    session.post("Runtime.evaluate", { expression, silent: true }, (_, answer) => {
      session.disconnect();
      if (!answer?.result.value) setTimeout(switchBurst, 3, step, burstMs);
      else if (step < 2 * BURSTS - 1) setTimeout(switchBurst, burstMs, step + 1, burstMs);
    });
  });
  if (counting?.watched.length) return void setTimeout(switchBurst, counting.burstMs, 1, counting.burstMs);
  session.connectToMainThread();
  if (!heapInterval) appendFileSync(fileOfThisThread(), `${stringify({ isHelper: true })}\n`);
  let walked = 0;
  // Each snapshot collects garbage, so they grow further apart and take at most a fifth of the time. In the first
  // second they take up to half, or a short program would end with too few to show growth.
  const takeSnapshot = untilLeft(() => {
    const before = milliseconds();
    session.post("HeapProfiler.getSamplingProfile", untilLeft((error, result) => {
      if (error) throw error;
      // The time of the walks is left out of the program's clock.
      appendFileSync(file, `${stringify(snapshot(before - walked, result.profile))}\n`);
      const [elapsed, cost] = [before - walked - started, milliseconds() - before];
      const expression = `globalThis[Symbol.for("${WALK}")](${require("./fermiscope-walks.cjs").programsBytes(result.profile.head)})`;
      session.post("Runtime.evaluate", { expression, silent: true }, (_, answer) => {
        walked = answer?.result.value ?? walked;
        setTimeout(takeSnapshot, Math.max((elapsed < 1000 ? 1 : 4) * cost, elapsed / 16));
      });
    }));
  });
  if (heapInterval && !countsAllAllocations) takeSnapshot();

  const unsaved = `${folder}/unsaved-${process.pid}`;
  const evaluate = { method: "Runtime.evaluate", params: { expression: `globalThis[Symbol.for("fermiscope")]()` } };
  let answersDue = 1;
  const answered = guarded(() => --answersDue || (leave(), rmSync(unsaved, { force: true })));
  session.on("NodeWorker.receivedMessageFromWorker", answered);
  session.on("NodeWorker.attachedToWorker", ({ params: { sessionId, workerInfo } }) => {
    if (workerInfo.url.endsWith(__filename)) return;
    answersDue++;
    session.post("NodeWorker.sendMessageToWorker", { sessionId, message: stringify({ id: 1, ...evaluate }) });
  });
  let isEnding = false;
  const watchForTheEnd = untilLeft(() => {
    if (isEnding || !(isEnding = existsSync(`${folder}/ending`))) return;
    appendFileSync(unsaved, "");
    session.post("NodeWorker.enable", { waitForDebuggerOnStart: false });
    session.post(evaluate.method, evaluate.params, answered);
  });
  setInterval(watchForTheEnd, 20);
}

guarded(() => (threads.workerData?.[HELPER] ? help(threads.workerData[HELPER]) : start()))();
