// Each task has one planted answer, on the line that says so.
const { Worker, isMainThread, parentPort } = require("worker_threads");
const { execFileSync } = require("child_process");
const zlib = require("zlib");

const kept = [];

function hot(rounds) {
  let total = 1;
  for (let round = 0; round < rounds; round++) {
    for (let number = 1; number < 50000; number++) {
      total = (total * 31 + Math.sqrt(total + number)) % 1000003; // hot
    }
  }
  return total;
}

function compress() {
  const block = Buffer.from(Array.from({ length: 50000 }, (_, index) => (index * index) % 251));
  for (let round = 0; round < 1000; round++) {
    zlib.gzipSync(block); // built-in
  }
}

function family() {
  execFileSync(process.execPath, [__filename, "compress"]);
  const worker = new Worker(__filename);
  worker.once("message", () => worker.terminate());
}

function garbage() {
  for (let number = 0; number < 3e6; number++) {
    kept[number % 400000] = { number, list: [number] };
  }
}

function backtrack() {
  const text = " ".repeat(30000) + "x";
  return text.replace(/\s+$/, ""); // regex
}

function unique(count) {
  const seen = [];
  for (let number = 0; number < count; number++) {
    if (!seen.includes(`k${number}`)) seen.push(`k${number}`); // scan
  }
}

function leak(number) { // leak
  kept.push(new Array(50).fill(number));
}

function churn(number) {
  return JSON.stringify(Array.from({ length: 150 }, () => ({ number }))).length;
}

function serve() {
  for (let number = 0; number < 50000; number++) {
    leak(number);
    churn(number);
  }
}

function native() {
  require("./native.node")(); // native
}

function nap() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000); // sleep
}

if (isMainThread) {
  const [task = "hot", size] = process.argv.slice(2);
  const tasks = { hot: () => hot(500), forever: () => hot(1e9), scan: () => unique(Number(size)) };
  ({ ...tasks, compress, family, garbage, backtrack, serve, native, nap })[task]();
  console.log("done");
} else {
  parentPort.postMessage(hot(400));
  setInterval(() => {}, 1000);
}
