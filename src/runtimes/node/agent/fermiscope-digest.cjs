// What a value holds, as text that is equal for values that are alike. None of it runs the user's code.
"use strict";

const { createHash } = require("crypto");
const { types } = require("util");

const { getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = Reflect;
const sourceOf = Function.prototype.toString;
const LONGEST_TEXT = 100;
/** In parts. */
const [LARGEST_ARGUMENT, LARGEST_RESULT] = [100, 5000];
/** Their objects hold no more than their properties and entries. */
const PLAIN = new Set([Object, Array, Map, Set, Error].map((it) => it.name));

/** @type {WeakMap<object, number>} */
const identities = new WeakMap();
let lastIdentity = 0;
/** @type {WeakMap<object, boolean>} */
const hidingPrototypes = new WeakMap();

/** @param {object} value */
function identify(value) {
  if (!identities.has(value)) identities.set(value, ++lastIdentity);
  return `@${identities.get(value)}`;
}

/** @param {string | NodeJS.ArrayBufferView} data */
const hash = (data) => createHash("sha1").update(data).digest("base64");

/** Whether its objects have private fields, or are of a native class. @type {(prototype: object | null) => boolean} */
function hidesState(prototype) {
  if (!prototype) return false;
  let hides = hidingPrototypes.get(prototype);
  if (hides === undefined) {
    const maker = getOwnPropertyDescriptor(prototype, "constructor")?.value;
    const source = typeof maker === "function" ? sourceOf.call(maker) : "";
    const isHidden = source.endsWith("[native code] }") ? !PLAIN.has(maker.name) : /\.#\w/.test(source);
    hidingPrototypes.set(prototype, (hides = isHidden || hidesState(getPrototypeOf(prototype))));
  }
  return hides;
}

/** Adds what an object holds to `pending`, and gives the rest as text. @type {(value: any, pending: unknown[], most: number) => string} */
function open(value, pending, most) {
  if (typeof value === "function" || types.isProxy(value) || value === globalThis) return identify(value);
  if (types.isDate(value)) return `date ${Date.prototype.getTime.call(value)}`;
  if (types.isRegExp(value)) return `${RegExp.prototype.toString.call(value)} ${value.lastIndex}`;
  if (types.isArrayBufferView(value)) return value.byteLength <= 1000 * most ? hash(value) : identify(value);
  const prototype = getPrototypeOf(value);
  if (hidesState(prototype)) return identify(value);
  const [isMap, isSet, isArray] = [types.isMap(value), types.isSet(value), Array.isArray(value)];
  const entries = isMap ? Map.prototype.entries.call(value) : isSet ? Set.prototype.values.call(value) : [];
  const before = pending.length;
  for (const entry of entries) if (pending.push(entry) > most) break;
  const keys = isArray && value.length > most ? Array.from({ length: most }, (_, index) => index) : ownKeys(value);
  for (const key of keys.slice(0, most)) {
    const property = getOwnPropertyDescriptor(value, key);
    pending.push(property?.get ?? property?.value);
  }
  const names = isArray ? value.length : keys.slice(0, most).map(String).join();
  return `${prototype && identify(prototype)}{${pending.length - before} ${names}}`;
}

/** Goes level by level through at most `most` parts. @type {(value: unknown, most: number) => { text: string, isWhole: boolean }} */
function digest(value, most) {
  const [pending, words, seen] = [[value], /** @type {string[]} */ ([]), new Map()];
  for (let index = 0; index < pending.length && index < most; index++) {
    const part = pending[index];
    if (Object(part) !== part) words.push(`${typeof part} ${String(part).length} ${String(part)}`);
    else if (seen.has(part)) words.push(`^${seen.get(part)}`);
    else {
      words.push(open(part, pending, most));
      seen.set(part, index);
    }
  }
  const text = words.join();
  return { text: text.length > LONGEST_TEXT ? hash(text) : text, isWhole: pending.length <= most };
}

/** @param {unknown} value */
const lengthOf = (value) => (typeof value === "string" || (!types.isProxy(value) && Array.isArray(value)) ? value.length : 0);

/** `large` are those of the values that are known only by their identity. @param {unknown[]} values */
function keyOf(values) {
  /** @type {unknown[]} */
  const large = [];
  const keys = values.map((value) => {
    const { text, isWhole } = digest(value, LARGEST_ARGUMENT);
    return isWhole ? text : (large.push(value), identify(Object(value)));
  });
  return { key: keys.join("|"), large };
}

/** The arguments of the calls that were watched. */
class Arguments {
  /** By key: the identities of the objects among them, when it last came. @type {Map<string, string>} */
  seen = new Map();
  watched = 0;
  /** The repeats whose objects were not those of the last time. */
  renewals = 0;
  /** The lengths of the texts and arrays among them, in all calls and in the repeats. */
  length = { all: 0, repeated: 0 };

  /** `state` is what those hold that are too large to be known by more than their identity. @param {unknown[]} values */
  add(values) {
    const { key, large } = keyOf(values);
    const isRepeat = this.seen.has(key);
    // The first is the receiver, and a method can look its result up by the fields that it reads.
    const objects = values.slice(1).map((value) => (Object(value) === value ? identify(Object(value)) : "")).join();
    this.renewals += Number(isRepeat && this.seen.get(key) !== objects);
    this.seen.set(key, objects);
    this.watched++;
    const length = values.reduce((/** @type {number} */ sum, value) => sum + lengthOf(value), 1);
    this.length.all += length;
    this.length.repeated += isRepeat ? length : 0;
    return { key, isRepeat, state: () => digest(large, LARGEST_RESULT).text };
  }

  figures() {
    const [watched, distinct] = [this.watched, this.seen.size];
    // Calls cannot be timed under the debugger. Where only the short inputs repeat, their number would overstate their cost.
    const share = Math.min(1 - distinct / watched, this.length.repeated / this.length.all);
    return { watched, distinct, share, hasNewArguments: 2 * this.renewals > watched - distinct };
  }
}

/** Holds a result as a cache would, and gives what tells whether a later one is alike and it is still unchanged. @param {unknown} first */
function hold(first) {
  const { text, isWhole } = digest(first, LARGEST_RESULT);
  /** @param {unknown} later */
  return (later) => (isWhole || first === later) && [first, later].every((it) => digest(it, LARGEST_RESULT).text === text);
}

module.exports = { Arguments, hash, hidesState, hold, keyOf };
