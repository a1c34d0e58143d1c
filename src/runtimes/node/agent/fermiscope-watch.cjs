// Sees whether a function is asked the same thing again, gives the same answer, and changes nothing.
//
// The condition of a breakpoint shows us its arguments. A few calls are also stopped at both ends, for their results
// and for an audit.
"use strict";

const { Reach, SLOT, fetchValue, slot, withoutComments, wordsIn } = require("./fermiscope-audit.cjs");
const { Arguments, hold, keyOf } = require("./fermiscope-digest.cjs");
const { ask, guarded } = require("./fermiscope-inspector.cjs");

/** @import { Debugger } from "inspector" */
/** @import { Counter, Frame } from "./fermiscope-counter.cjs" */
/** @typedef {{ key: string, isRepeat: boolean, state: string, values: unknown[] }} Call */

const SEE = `globalThis[Symbol.for("fermiscope see")]`;
/** A call that is watched costs about 0.2 ms, and one that is stopped 5 ms. A burst is longer where it may pay. */
const [SHORT_BURST, LONG_BURST, STOPS_A_BURST] = [25, 120, 8];
/** A later burst need not make these again. */
const STOPS_OF_THE_PROOF = 6;
const FEWEST_COMPARISONS = 2;
/** In characters of code that ran. */
const MORE_THAN_A_LOOKUP = 5000;
/** The very first call tells what a miss costs, so the end of a burst does not cut it off before it has had this long. */
const FIRST_CALLS_MS = 100;
/** Node's own clocks run code of Node's, which would count as an effect of the watched call that we are inside. */
const { now } = Date;
/** A loop's variable and condition run once a round. Only what a `for` goes through runs once a call. */
const LOOP_AT_THE_START = /^[^;()]*?\b(?:for\s*\([^;]*?\s(?:of|in)\s|(while\b|do\b|for\s*\(\s*;))/;

/** @type {(source: string, parameters: number) => number} */
function bodyStart(source, parameters) {
  for (let [at, depth] = [parameters, 0]; at < source.length; at++) {
    if (depth === 0 && source[at] === "{") return at;
    if (depth === 0 && source.startsWith("=>", at)) return at + 2;
    depth += Number(source[at] === "(") - Number(source[at] === ")");
  }
  return source.length;
}

class Watch {
  arguments = new Arguments();
  /** Of the first call with each key that was stopped. `work` is known if none was seen before it. */
  /** @type {Map<string, { state: string, isAlike: (result: unknown) => boolean, work?: number, isSurelyFirst: boolean }>} */
  results = new Map();
  /** @type {string[]} */
  breakpoints = [];
  /** @type {Call | undefined} */
  wanted;
  /** @type {{ depth: number, since: number, recurses?: boolean, finish: (frame?: Debugger.CallFrame) => void } | undefined} */
  stopped;
  /** Expressions for what it is given and for the variables around it, and its source. Known from its first stop on. */
  code = { given: "", around: "", text: "" };
  burst = { left: 0, calls: 0, stops: 0, isAudited: false };
  comparisons = 0;
  /** A call that does this much was not answered from a cache. Known from the very first call, which no cache can answer. @type {number | undefined} */
  uncachedWork;
  /** With `sureOfFirsts`, a new key is a new question: no call has gone unseen, and no cache among its inputs has changed the keys. */
  is = { ruledOut: false, audited: false, asCostlyAgain: false, procedure: true, sureOfFirsts: true };

  /** @param {Counter} counter @param {Frame} frame @param {string} scriptId @param {number} id */
  constructor(counter, frame, scriptId, id) {
    this.counter = counter;
    this.frame = frame;
    this.id = id;
    this.reach = new Reach(counter);
    this.source = counter.source(scriptId);
    const start = { scriptId, lineNumber: frame.lineNumber, columnNumber: frame.columnNumber };
    /** @type {Debugger.BreakLocation[]} */
    const places = ask(counter.session, "Debugger.getPossibleBreakpoints", { start, restrictToFunction: true })?.locations ?? [];
    this.body = bodyStart(this.source.text, this.offset(start));
    const opening = withoutComments(this.source.text.slice(this.body, this.body + 2000));
    const loop = LOOP_AT_THE_START.exec(opening);
    this.entry = places.filter((it) => this.offset(it) >= this.body + (loop?.[0].length ?? 0)).slice(0, 1);
    this.exits = places.filter((it) => it.type === "return");
    this.is.ruledOut = Boolean(loop?.[1]);
  }

  /** @param {{ lineNumber: number, columnNumber?: number }} at */
  offset(at) {
    return this.source.lineStarts[at.lineNumber] + (at.columnNumber ?? 0);
  }

  /** @type {(places: Debugger.BreakLocation[], condition: string) => void} */
  breakAt(places, condition) {
    const { session } = this.counter;
    for (const breakpointId of this.breakpoints) ask(session, "Debugger.removeBreakpoint", { breakpointId });
    this.breakpoints = places.map((location) => ask(session, "Debugger.setBreakpoint", { location, condition }).breakpointId);
  }

  get inputs() {
    return `[${this.code.given}, ${this.code.around}]`;
  }

  awaitCall() {
    this.stopped?.finish();
    this.wanted = undefined;
    this.is.sureOfFirsts &&= this.burst.left > 0;
    this.breakAt(this.burst.left > 0 && !this.is.ruledOut ? this.entry : [], this.code.text && `${SEE}(${this.id}, ${this.inputs})`);
  }

  /** @param {boolean} isOn */
  switchBurst(isOn) {
    if (this.uncachedWork === undefined && this.stopped && now() - this.stopped.since < FIRST_CALLS_MS) return;
    // Its very first call is always awaited. A function with a breakpoint is not optimised, which one with a few long calls cannot afford.
    const isWorthIt = !this.code.text || (isOn && (this.arguments.watched > 1 || this.results.size > 0));
    this.burst = { left: isWorthIt ? SHORT_BURST : 0, calls: 0, stops: this.repeats().length * STOPS_OF_THE_PROOF, isAudited: false };
    this.awaitCall();
  }

  /** The condition at its entry. @param {unknown[]} values */
  see(values) {
    const { burst, is, results } = this;
    const { key, isRepeat, state } = this.arguments.add(values);
    const mayPay = isRepeat || values.every((value) => Object(value) !== value || typeof value === "function");
    burst.left = Math.min(burst.left + (mayPay ? 1 : -1), LONG_BURST - ++burst.calls);
    const { watched, distinct } = this.arguments.figures();
    const isTelling = isRepeat
      ? results.get(key)?.work !== undefined || (is.asCostlyAgain && (results.has(key) || burst.stops % 2 === 0))
      : !is.asCostlyAgain && burst.stops < STOPS_A_BURST / 2 && (watched <= 2 || watched > distinct);
    if (isTelling && burst.stops++ < STOPS_A_BURST) this.wanted = { key, isRepeat, state: state(), values };
    else if (burst.left <= 0) this.awaitCall();
    return Boolean(this.wanted);
  }

  /** @param {Debugger.CallFrame} frame */
  learnCode({ scopeChain }) {
    const local = scopeChain.findIndex((scope) => scope.type === "local");
    const [start, end] = [scopeChain[local]?.startLocation, scopeChain[local]?.endLocation].map((at) => (at ? this.offset(at) : this.body));
    const [head, body] = [wordsIn(this.source.text.slice(start, this.body)), wordsIn(this.source.text.slice(this.body, end))];
    /** @type {(scope: Debugger.Scope) => string[]} */
    const variables = ({ type, object }) => (type === "global" ? [] : Object.keys(fetchValue(this.counter.session, object)));
    const own = scopeChain.slice(0, local + 1).flatMap(variables);
    const outer = scopeChain.slice(local + 1).flatMap(variables).filter((name) => body.has(name) && !own.includes(name));
    const receiver = body.has("this") || body.has("super") ? "this" : "0";
    const given = [receiver, ...own.filter((name) => head.has(name)), ...(body.has("arguments") ? ["...arguments"] : [])];
    this.code = { given: given.join(), around: outer.join(), text: this.source.text.slice(start, end) };
  }

  /** @type {(frame: Debugger.CallFrame, expression: string) => any} */
  evaluate({ callFrameId }, expression) {
    slot.value = undefined;
    ask(this.counter.session, "Debugger.evaluateOnCallFrame", { callFrameId, expression: `void (${SLOT}.value = ${expression})`, silent: true });
    return slot.value;
  }

  /** @param {Debugger.CallFrame[]} stack */
  onPause(stack) {
    if (!this.code.text) {
      this.learnCode(stack[0]);
      // There are none for a constructor whose `this` is yet to be made.
      const values = this.evaluate(stack[0], this.inputs);
      this.is.ruledOut ||= !values || !this.see(values);
    }
    if (!this.stopped && this.wanted) {
      this.stopped = { depth: stack.length, since: now(), finish: this.stop(this.wanted, stack[0]) };
      if (!stack[0].returnValue) return this.breakAt(this.exits, "");
    }
    const depth = this.stopped?.depth ?? Infinity;
    // A call within the one that is stopped.
    if (this.stopped && stack.length > depth) {
      [this.stopped.recurses, this.is.sureOfFirsts] = [true, false];
      if (++this.burst.calls < LONG_BURST) return;
    }
    if (stack.length === depth) this.stopped?.finish(stack[0]);
    this.awaitCall();
  }

  /** Returns what to do at the call's end, or without a frame if that was not seen. @type {(call: Call, entered: Debugger.CallFrame) => (left?: Debugger.CallFrame) => void} */
  stop({ key, isRepeat, state, values }, entered) {
    const { is, reach, code } = this;
    const earlier = this.results.get(key);
    const isAudit = isRepeat && !this.burst.isAudited;
    /** @param {Debugger.CallFrame} frame */
    const snapshot = (frame) => reach.snapshot([...values, ...this.evaluate(frame, `[${code.around}]`)], code.text);
    const before = isAudit && snapshot(entered);
    const endTrace = isAudit || !is.asCostlyAgain ? this.counter.trace() : undefined;
    const isSurelyFirst = is.sureOfFirsts;
    return (left) => {
      const recurses = Boolean(this.stopped?.recurses);
      this.stopped = undefined;
      const trace = endTrace?.();
      const inFiles = [...(trace?.values() ?? [])].filter(({ url }) => !url.startsWith("node:"));
      const work = inFiles.reduce((sum, ran) => sum + ran.work, 0);
      if (this.uncachedWork === undefined) {
        const mayHaveFilledACache = !left?.returnValue || keyOf(this.evaluate(left, this.inputs) ?? []).key !== key;
        is.sureOfFirsts &&= !mayHaveFilledACache;
        // Then as much again is not enough: with `??=`, a miss and a hit run the same code.
        this.uncachedWork = Math.min(work + Number(mayHaveFilledACache), MORE_THAN_A_LOOKUP);
      }
      if (!left?.returnValue) return;
      const result = fetchValue(this.counter.session, left.returnValue);
      is.procedure &&= result === undefined;
      if (earlier) {
        is.ruledOut ||= !earlier.isAlike(result) || earlier.state !== state;
        // A function with a cache of its own does less the second time, unless both calls were answered from that.
        is.asCostlyAgain ||= earlier.work === work && (earlier.isSurelyFirst || recurses || work >= this.uncachedWork);
        earlier.work = undefined;
        this.comparisons++;
      } else this.results.set(key, { state, isAlike: hold(result), work: isRepeat || !trace ? undefined : work, isSurelyFirst });
      // Only a repeat must change nothing, and only code that was known has been looked into.
      const { wasKnown, hasEffects } = reach.learn(new Map([...(trace ?? [])].filter(([, ran]) => ran.calls)));
      is.ruledOut ||= isRepeat && hasEffects;
      if (isAudit && wasKnown) {
        const after = before && snapshot(left);
        is.audited = this.burst.isAudited = true;
        is.ruledOut ||= !before || !after || before.length !== after.length || before.some((it, index) => !Object.is(it, after[index]));
      }
    };
  }

  repeats() {
    const { ruledOut, audited, asCostlyAgain, procedure } = this.is;
    const isProven = !ruledOut && audited && asCostlyAgain && this.comparisons >= FEWEST_COMPARISONS;
    return isProven ? [{ frame: this.frame, ...this.arguments.figures(), isProcedure: procedure }] : [];
  }
}

/** Watches these functions from when their scripts are loaded. @param {Counter} counter @param {Frame[]} frames */
function watchFunctions(counter, frames) {
  const { session } = counter;
  /** @type {Watch[]} */
  const watches = [];
  let isBusy = false;
  /** The helper can interrupt any code, ours too. @type {<Value>(action: () => Value) => Value | false} */
  const alone = (action) => {
    let answer;
    if (isBusy) return false;
    isBusy = true;
    guarded(() => (answer = action()))();
    isBusy = false;
    return answer ?? false;
  };
  /** @type {(id: number, values: unknown[]) => boolean} */
  const see = (id, values) => alone(() => watches[id].see(values));
  Object.defineProperty(globalThis, Symbol.for("fermiscope see"), { value: see });
  session.on("Debugger.scriptParsed", ({ params: { url, scriptId } }) => {
    for (const frame of frames.filter((it) => it.url === url)) {
      alone(() => watches[watches.push(new Watch(counter, frame, scriptId, watches.length)) - 1].switchBurst(true));
    }
  });
  session.on("Debugger.paused", ({ params: { hitBreakpoints, callFrames } }) => {
    alone(() => watches.find((watch) => watch.breakpoints.some((id) => hitBreakpoints?.includes(id)))?.onPause(callFrames));
    ask(session, "Debugger.resume");
  });
  ask(session, "Debugger.enable");
  return {
    /** @param {boolean} isOn */
    switchBurst: (isOn) => alone(() => (watches.forEach((watch) => watch.switchBurst(isOn)), true)),
    repeats: () => watches.flatMap((watch) => watch.repeats()),
  };
}

module.exports = { watchFunctions };
