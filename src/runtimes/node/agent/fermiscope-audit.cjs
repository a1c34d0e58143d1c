// Tells whether a call has changed anything, from a look at all that its code can reach, before it and after.
//
// V8 can refuse side effects by itself, but it then also refuses every regular expression and every spread.
"use strict";

const { types } = require("util");
const { hash, hidesState } = require("./fermiscope-digest.cjs");
const { ask } = require("./fermiscope-inspector.cjs");

/** @import { Counter, Ran } from "./fermiscope-counter.cjs" */

const { getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = Reflect;
const sourceOf = Function.prototype.toString;
const MOST_OBJECTS = 20_000;
const IDENTIFIER = /[\p{L}_$][\p{L}\d_$]*/gu;
/** The parts of Node that touch nothing outside the process, and those that we use ourselves. */
const PURE_MODULES =
  /^node:(internal\/)?(path|url|querystring|util|buffer|string_decoder|encoding|crypto|streams\/lazy_transform|zlib|assert|validators|errors|per_context|inspector|events|options|bootstrap\/node)\b/;
/** These leave work for later. */
const DEFERRING = /\.then\s*\(|\b(await|async|queueMicrotask)\b/;
const BUILT_IN_GLOBALS = new Set(ownKeys(globalThis));

/** The way by which values pass between us and the inspector. @type {{ value?: any }} */
const slot = {};
const SLOT = `globalThis[Symbol.for("fermiscope slot")]`;
Object.defineProperty(globalThis, Symbol.for("fermiscope slot"), { value: slot });

/** @type {(session: Counter["session"], remote: import("inspector").Runtime.RemoteObject) => any} */
function fetchValue(session, { objectId, unserializableValue, value }) {
  if (objectId) ask(session, "Runtime.callFunctionOn", { objectId, functionDeclaration: `function () { "use strict"; ${SLOT}.value = this }` });
  else if (unserializableValue) ask(session, "Runtime.evaluate", { expression: `void (${SLOT}.value = ${unserializableValue})` });
  else slot.value = value;
  return slot.value;
}

/** @param {string} text */
const wordsIn = (text) => new Set(text.match(IDENTIFIER));

/** @param {string} text */
const withoutComments = (text) => text.replace(/(?<![:\\])\/\/.*|\/\*[^]*?\*\//g, (comment) => " ".repeat(comment.length));

/** The code that a function's calls have been seen to run. */
class Reach {
  /** By function, with its source. @type {Map<string, Ran & { text: string }>} */
  functions = new Map();
  /** @type {Set<string | symbol>} */
  words = new Set();

  /** @param {Counter} counter */
  constructor(counter) {
    this.counter = counter;
  }

  /** @param {Map<string, Ran>} trace */
  learn(trace) {
    const known = this.functions.size;
    for (const [key, ran] of trace) {
      if (!ran.url.startsWith("node:") && !this.functions.has(key)) {
        const text = this.counter.source(ran.scriptId).text.slice(ran.start, ran.end);
        this.functions.set(key, { ...ran, text });
        wordsIn(text).forEach((word) => this.words.add(word));
      }
    }
    const hasEffects = [...trace.values()].some(({ url }) => url.startsWith("node:") && !PURE_MODULES.test(url));
    return { wasKnown: this.functions.size === known, hasEffects };
  }

  /** What only the inspector sees: the variables around a function, what it is bound to, and private fields. @param {object} value */
  hiddenParts(value) {
    const { session } = this.counter;
    slot.value = value;
    const { objectId } = ask(session, "Runtime.evaluate", { expression: `${SLOT}.value`, objectGroup: "audit" }).result;
    const { internalProperties = [], privateProperties = [] } = ask(session, "Runtime.getProperties", { objectId, ownProperties: true });
    const parts = [...internalProperties, ...privateProperties].flatMap(({ name, value: remote }) => {
      if (!remote || !/^(#|\[\[(Scopes|Target|Bound|Handler))/.test(name)) return [];
      const part = fetchValue(session, remote);
      if (name !== "[[Scopes]]") return name === "[[BoundArgs]]" ? part : [part];
      const scopes = Array.from(part).filter((scope) => scope.description !== "Global");
      return scopes.flatMap(({ object }) => ownKeys(object).filter((key) => this.words.has(key)).map((key) => object[key]));
    });
    ask(session, "Runtime.releaseObjectGroup", { objectGroup: "audit" });
    return parts;
  }

  /**
   * Everything that the code can reach from `roots`, in a fixed order, or nothing if some of that cannot be seen.
   * @type {(roots: unknown[], ownSource: string) => unknown[] | undefined}
   */
  snapshot(roots, ownSource) {
    const globals = ownKeys(globalThis).filter((key) => !BUILT_IN_GLOBALS.has(key) && this.words.has(key));
    const [all, seen] = [[...roots, ...globals.map((key) => getOwnPropertyDescriptor(globalThis, key)?.value)], new Set()];
    const ran = [...this.functions.values()].map(({ text }) => text);
    let unfound = ran.filter((text) => !ownSource.includes(text) && !text.includes(ownSource));
    for (let index = 0; index < all.length; index++) {
      /** @type {any} */
      const value = all[index];
      if (Object(value) !== value || seen.has(value) || value === globalThis) continue;
      if (seen.add(value).size > MOST_OBJECTS) return undefined;
      const isFunction = typeof value === "function";
      const source = isFunction ? sourceOf.call(value) : "";
      const isNative = source.endsWith("[native code] }");
      const hasRun = isFunction && ran.some((text) => source.includes(text));
      if (hasRun) unfound = unfound.filter((text) => !source.includes(text));
      if (types.isProxy(value)) {
        all.push(...this.hiddenParts(value));
        continue;
      }
      if (types.isPromise(value) || types.isGeneratorObject(value) || types.isExternal(value)) return undefined;
      if ((types.isWeakMap(value) || types.isWeakSet(value)) && ["set", "add"].some((it) => this.words.has(it))) return undefined;
      if (types.isArrayBufferView(value)) {
        all.push(hash(value));
        continue;
      }
      if (types.isDate(value)) all.push(Date.prototype.getTime.call(value));
      if (types.isMap(value)) Map.prototype.forEach.call(value, (part, key) => all.push(key, part));
      if (types.isSet(value)) Set.prototype.forEach.call(value, (part) => all.push(part));
      const prototype = getPrototypeOf(value);
      const isBound = isNative && source === "function () { [native code] }";
      if (hasRun || isBound || (!isFunction && !types.isRegExp(value) && hidesState(prototype))) all.push(...this.hiddenParts(value));
      // Nobody keeps state on the language's own classes.
      if (isNative || value === Object.prototype || value === Array.prototype) continue;
      for (const key of ownKeys(value)) {
        const { value: part, get, set } = getOwnPropertyDescriptor(value, key) ?? {};
        const isNamed = this.words.has(key) || typeof key === "symbol";
        if (!isFunction || isNamed || (key === "prototype" && hasRun)) all.push(key, part, isNamed && get, isNamed && set);
      }
      all.push(prototype);
    }
    return unfound.length || ran.some((text) => DEFERRING.test(withoutComments(text))) ? undefined : all;
  }
}

module.exports = { Reach, SLOT, fetchValue, slot, withoutComments, wordsIn };
