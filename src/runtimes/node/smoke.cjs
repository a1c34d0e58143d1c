// The known answers: `hot` takes three times as long as `cold`, and `leak` holds 16 MB.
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

Object.assign(globalThis, { kept: process.argv[2] === "heap" ? leak() : both() });
