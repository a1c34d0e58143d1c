// Promises that are awaited in turn, together, and for each other's results. With a port, a server that holds its loop.
const { execFileSync } = require("child_process");
const { setTimeout: sleep } = require("timers/promises");

/** @param {number} item */
async function price(item) {
  await sleep(40); // waiting
  return item + 1;
}

async function in_turn() {
  let total = 0;
  for (let item = 0; item < 20; item++) {
    total += await price(item); // each
  }
  return total;
}

async function together() {
  const prices = [];
  for (let item = 0; item < 20; item++) prices.push(price(item));
  return (await Promise.all(prices)).reduce((sum, one) => sum + one);
}

async function in_waves() {
  return (await together()) + (await together()) + (await together()) + (await together()) + (await together());
}

async function chained() {
  let cursor = 0;
  for (let page = 0; page < 10; page++) {
    cursor = await price(cursor);
  }
  return cursor;
}

function checkToken() {
  execFileSync("sleep", ["0.1"]); // holding
}

async function serve() {
  const server = require("http").createServer(async (request, response) => {
    if (request.url === "/blocking") checkToken();
    else await price(0);
    response.end("ok");
  });
  server.listen(Number(process.argv[3]), "127.0.0.1");
}

/** @type {Record<string, () => Promise<unknown>>} */
const jobs = { in_turn, together, in_waves, chained, serve };
void jobs[process.argv[2]]().then(console.log);
