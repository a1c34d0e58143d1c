// The functions that `cached` calls have only cheap repeats, as most have a cache. Those of `uncached` have costly ones.
"use strict";

// Node 20 may take no sample of a function before it is inlined, and then never names it.
require("v8").setFlagsFromString("--no-turbo-inlining");

const ROUNDS = 24_000_000;
/** @type {number | undefined} */
let table;
/** @type {Map<number, number>} */
const byKey = new Map();
/** @type {Map<number, number>} */
const ofCallee = new Map();
/** @type {Record<number, bigint>} */
const powers = {};

function fillsOnFirstUse() {
  if (table === undefined) {
    table = 0;
    for (let number = 0; number < ROUNDS; number++) table = (table * 31 + number) % 1_000_003;
  }
  return table;
}

/** @param {number} key */
function hasAMap(key) {
  if (byKey.has(key)) return byKey.get(key);
  let total = key;
  for (let number = 0; number < ROUNDS / 2; number++) total = (total * 31 + number) % 1_000_003;
  byKey.set(key, total);
  return total;
}

/** @param {number} key */
function missesInABuiltIn(key) {
  return (powers[key] ??= BigInt(key + 3) ** 9_000_000n % 1_000_003n);
}

/** @param {number} key */
function callee(key) {
  if (ofCallee.has(key)) return ofCallee.get(key);
  ofCallee.set(key, Number(BigInt(key + 3) ** 9_000_000n % 1_000_003n));
  return ofCallee.get(key);
}

/** @param {number} key */
function hasACalleeWithACache(key) {
  return callee(key);
}

class Report {
  /** @type {number | undefined} */
  total;

  keepsItInAField() {
    if (this.total !== undefined) return this.total;
    let total = 0;
    for (let number = 0; number < ROUNDS; number++) total = (total * 31 + number) % 1_000_003;
    return (this.total = total);
  }
}

/** @param {string} text */
function repeatsOnlyWhenShort(text) {
  let total = 0;
  for (let number = 0; number < 1500 * text.length; number++) total = (total * 31 + number) % 1_000_003;
  return total;
}

function cached() {
  const report = new Report();
  for (let call = 0; call < 400; call++) {
    repeatsOnlyWhenShort(call % 4 === 0 ? String(call).padEnd(200) : "a");
    fillsOnFirstUse();
    hasAMap(call % 2);
    missesInABuiltIn(0);
    hasACalleeWithACache(0);
    report.keepsItInAField();
  }
}

/** @type {number[] | undefined} */
let weights;

/** @param {number} key */
function preparesOnceAndComputes(key) {
  weights ??= [31, 37, 41];
  let total = isALesserPart(key);
  for (let number = 0; number < 150_000; number++) total = (total * weights[key] + number) % 1_000_003;
  return total;
}

/** @param {number} key */
function computesInABuiltIn(key) {
  return BigInt(key + 3) ** 100_000n % 1_000_003n;
}

/** @param {number} key */
function isALesserPart(key) {
  let total = key;
  for (let number = 0; number < 75_000; number++) total = (total * 31 + number) % 1_000_003;
  return total;
}

/** @type {(rank: number) => number} */
function fibonacci(rank) {
  if (rank < 2) return rank;
  return fibonacci(rank - 1) + fibonacci(rank - 2);
}

function uncached() {
  for (let call = 0; call < 400; call++) {
    preparesOnceAndComputes(call % 3);
    computesInABuiltIn(call % 3);
    fibonacci(24);
  }
}

[cached, uncached].find((job) => job.name === process.argv[2])?.();
