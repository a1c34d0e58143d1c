// The known answers: `hot` takes three times as long as `cold`, `leak` holds 16 MB, and `square` has 1,000 calls.
function hot() {
  for (const end = Date.now() + 240; Date.now() < end; );
}

function cold() {
  for (const end = Date.now() + 80; Date.now() < end; );
}

function both() {
  hot();
  cold();
}

function leak() {
  const kept = [];
  while (kept.length < 2000) kept.push(new Array(1000).fill(0.5));
  return kept;
}

/** @param {number} number */
function square(number) {
  return number * number;
}

const calls = () => Array.from({ length: 1000 }, (_, number) => square(number % 5));

/** @type {Record<string, () => unknown>} */
const jobs = { heap: leak, calls, time: both };
Object.assign(globalThis, { kept: jobs[process.argv[2]]() });
