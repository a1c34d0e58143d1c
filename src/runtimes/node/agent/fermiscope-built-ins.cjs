// Watches the costly built-ins that are known to have no effects. They take no breakpoint, so they are wrapped.
"use strict";

const { Arguments, hold } = require("./fermiscope-digest.cjs");
const { guarded } = require("./fermiscope-inspector.cjs");

/** @import { Frame } from "./fermiscope-counter.cjs" */
/** @typedef {{ frame: Frame, arguments: InstanceType<typeof Arguments>, results: Map<string, (result: unknown) => boolean>, differs: boolean }} Site */

const FORMATTERS = ["Collator", "DateTimeFormat", "DisplayNames", "ListFormat", "NumberFormat", "PluralRules", "RelativeTimeFormat", "Segmenter"];
/** Each burst of calls is twice as late as the last. */
const [BURST, MOST_HELD_RESULTS] = [40, 8];
const { captureStackTrace } = Error;

/** The place from which `callee` is being called. @type {(callee: Function) => Frame} */
function callSite(callee) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  /** @type {{ stack?: NodeJS.CallSite[] }} */
  const holder = {};
  Object.assign(Error, { prepareStackTrace: (/** @type {Error} */ _, /** @type {unknown} */ sites) => sites, stackTraceLimit: 1 });
  captureStackTrace(holder, callee);
  const site = holder.stack?.[0];
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const [lineNumber, columnNumber] = [site?.getLineNumber(), site?.getColumnNumber()].map((it) => (it ?? 1) - 1);
  return { functionName: "", url: site?.getFileName() ?? "", lineNumber, columnNumber };
}

/** `isImmutable`: no caller can change its result. @type {(owner: any, key: string, builtIn: string, isImmutable: boolean) => () => object[]} */
function wrap(owner, key, builtIn, isImmutable) {
  /** @type {Map<string, Site>} */
  const sites = new Map();
  let [calls, due, watched] = [0, 0, 0];
  const see = guarded((/** @type {Function} */ trap, /** @type {unknown[]} */ values, /** @type {unknown} */ result) => {
    if (++watched % BURST === 0) due = 2 * calls;
    const frame = callSite(trap);
    const place = `${frame.url}:${frame.lineNumber}`;
    const site = sites.get(place) ?? { frame, arguments: new Arguments(), results: new Map(), differs: false };
    sites.set(place, site);
    const { key, isRepeat } = site.arguments.add(values);
    const isAlike = site.results.get(key);
    if (isImmutable || site.differs || !isRepeat) return;
    // One comparison a burst is enough to see that callers change their results.
    if (isAlike && (watched < BURST || watched % BURST === 0)) site.differs = !isAlike(result);
    else if (!isAlike && site.results.size < MOST_HELD_RESULTS) site.results.set(key, hold(result));
  });
  /** @type {(trap: Function, values: unknown[], result: any) => any} */
  const pass = (trap, values, result) => (++calls >= due && see(trap, values, result), result);
  /** @type {Required<Pick<ProxyHandler<any>, "apply" | "construct">>} */
  const traps = {
    apply: (target, receiver, values) => pass(traps.apply, values, Reflect.apply(target, receiver, values)),
    construct: (target, values, made) => pass(traps.construct, values, Reflect.construct(target, values, made)),
  };
  if (owner?.[key]) owner[key] = new Proxy(owner[key], traps);
  return () => {
    const repeating = [...sites.values()].filter((site) => !site.differs && site.arguments.figures().share > 0);
    return repeating.map((site) => ({ frame: site.frame, builtIn, calls, ...site.arguments.figures(), hasNewArguments: false }));
  };
}

/** Returns what gives their repeats, by the place of the call. */
function watchBuiltIns() {
  const all = [wrap(JSON, "parse", "JSON.parse", false), ...FORMATTERS.map((it) => wrap(globalThis.Intl, it, `Intl.${it}`, true))];
  return () => all.flatMap((repeats) => repeats());
}

module.exports = { watchBuiltIns };
