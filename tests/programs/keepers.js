// Keeps each report in the way that the argument names. With a second argument it is mended, and keeps none.
const { EventEmitter } = require("events");

const [way, isMended] = process.argv.slice(2);
/** @type {Record<string, Report>} */
const cache = {}; // cache
const bus = new EventEmitter().setMaxListeners(0); // listeners
/** @type {object | undefined} */
let latest; // closure

class Report {
  /** @param {number} number */
  constructor(number) {
    this.rows = Array.from({ length: 2000 }, (_, row) => number + row / 2);
  }
}

/** @param {number} number */
function handle(number) {
  const report = new Report(number);
  const previous = isMended ? undefined : latest;
  if (way === "cache") cache[`secret${isMended ? 0 : number}`] = report;
  if (way === "listeners") bus[isMended ? "once" : "on"]("tick", () => report).emit("tick");
  if (way === "closure") latest = { report, describe: () => previous };
}

const pause = new Int32Array(new SharedArrayBuffer(4));
for (let number = 0; number < 800; number++) {
  handle(number);
  Atomics.wait(pause, 0, 0, 1);
}
if (process.env.SNAPSHOT) require("v8").writeHeapSnapshot(process.env.SNAPSHOT);
