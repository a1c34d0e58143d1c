// Functions that are asked the same thing again. None of those that `impure` calls may be kept in a cache.
"use strict";

const fs = require("fs");

// Node 20 may take no sample of a function before it is inlined, and then never names it.
require("v8").setFlagsFromString("--no-turbo-inlining");

/** @type {number[]} */
const log = [];
/** @type {Map<number, number>} */
const memo = new Map();
const sink = fs.openSync("/dev/null", "w");
const secret = `swordfish-${"7".repeat(6)}`;

/** @param {string} name */
function resolve(name) {
  let total = 0;
  for (let number = 0; number < 150_000; number++) total = (total * 31 + name.length) % 1_000_003; // resolves
  return total;
}

/** @param {number} calls */
function pure(calls) {
  let total = 0;
  for (let call = 0; call < calls; call++) {
    total += resolve(secret + "x".repeat(call % 5)); // asks again
    for (let number = 0; number < 75_000; number++) total = (total * 31 + number) % 1_000_003;
  }
  return total;
}

/** @param {number} calls */
function library(calls) {
  let total = 0;
  for (let call = 0; call < calls; call++) total += dateOf(call).length;
  return total;
}

/** @param {number} call */
function dateOf(call) {
  return new Intl.DateTimeFormat(["de", "fr", "es"][call % 3]).format(1e9 * call); // parses again
}

/** @param {number[]} options */
function describe(options) {
  let total = 0;
  for (let number = 0; number < 150_000; number++) total = (total * 31 + options.length) % 1_000_003;
  return total;
}

/** @param {number} number */
function keyOf(number) {
  return number + describe([1, 2, 3]); // builds again
}

/** @param {number} calls */
function rebuilt(calls) {
  let total = 0;
  for (let call = 0; call < calls; call++) total += keyOf(call);
  return total;
}

class Cursor {
  position = 0;

  movesItsReceiver() {
    this.position++;
    let total = 0;
    for (let number = 0; number < 60_000; number++) total = (total * 31 + number) % 1_000_003;
    return total;
  }
}

/** @param {number} key */
function changesAGlobal(key) {
  log.push(key);
  let total = key;
  for (let number = 0; number < 60_000; number++) total = (total * 31 + number) % 1_000_003;
  return total;
}

/** @param {number[]} items */
function changesItsArgument(items) {
  items[0]++;
  let total = 0;
  for (let number = 0; number < 60_000; number++) total = (total * 31 + number) % 1_000_003;
  return total;
}

/** @param {number} key */
function writes(key) {
  fs.writeSync(sink, "x");
  let total = key;
  for (let number = 0; number < 60_000; number++) total = (total * 31 + number) % 1_000_003;
  return total;
}

/** @param {number} key */
function draws(key) {
  let total = key;
  for (let number = 0; number < 60_000; number++) total = (total * 31 + number) % 1_000_003;
  return total + Math.random();
}

/** @param {number} key */
function hasItsResultChanged(key) {
  let total = key;
  for (let number = 0; number < 60_000; number++) total = (total * 31 + number) % 1_000_003;
  return [key, total];
}

/** @param {number} key */
function isNeverAskedAgain(key) {
  let total = key;
  for (let number = 0; number < 60_000; number++) total = (total * 31 + number) % 1_000_003;
  return total;
}

/** @param {number} key */
function hasACache(key) {
  if (memo.has(key)) return memo.get(key);
  let total = key;
  for (let number = 0; number < 6_000_000; number++) total = (total * 31 + number) % 1_000_003;
  memo.set(key, total);
  return total;
}

/** @param {number} calls */
function impure(calls) {
  const [cursor, items] = [new Cursor(), Array.from({ length: 1000 }, () => 0)];
  for (let call = 0; call < calls; call++) {
    cursor.movesItsReceiver();
    changesAGlobal(call % 3);
    changesItsArgument(items);
    writes(call % 3);
    draws(call % 3);
    hasItsResultChanged(call % 3).push(call);
    isNeverAskedAgain(call);
    hasACache(call % 4);
  }
  return cursor.position;
}

console.log([pure, library, rebuilt, impure].find((job) => job.name === process.argv[2])?.(Number(process.argv[3])));
