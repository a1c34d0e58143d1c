// Asks three things through each library that is hooked, on a line that names it. Every value holds `secret`.
const assert = require("assert");
const { execFile, execFileSync } = require("child_process");
const http = require("http");
const { promisify } = require("util");
const Database = require("better-sqlite3");
const IoRedis = require("ioredis");
const mysql = require("mysql2/promise");
const pg = require("pg");
const redis = require("redis");

const [web, redisPort, mysqlPort] = process.argv.slice(2).map(Number);
const [host, user] = ["127.0.0.1", "tester"];

async function main() {
  const [client, pool] = [pg.Client, pg.Pool].map((Kind) => new Kind({ host, user, database: "postgres" }));
  const [maria, marias] = [await mysql.createConnection({ host, user, port: mysqlPort }), mysql.createPool({ host, user, port: mysqlPort })];
  const [lite, io, cache] = [new Database(":memory:"), new IoRedis(redisPort, host), redis.createClient({ socket: { host, port: redisPort } })];
  await Promise.all([client.connect(), cache.connect(), io.ping()]);
  for (const value of [0, 1, 2].map((number) => `secret${number}`)) {
    const url = `http://${host}:${web}/users/${value}?key=${value}`;
    assert.equal(lite.prepare(`select '${value}' as a`).get().a, value); // better-sqlite3
    assert.equal((await client.query("select $1::text as a", [value])).rows[0].a, value); // pg
    assert.equal((await pool.query({ text: `select '${value}' as a` })).rows[0].a, value); // pg pool
    assert.equal((await maria.execute("select ? as a", [value]))[0][0].a, value); // mysql2
    assert.equal((await marias.query(`select "${value}" as a`))[0][0].a, value); // mysql2 pool
    assert.equal(await io.get(value), null); // ioredis
    assert.equal(await cache.get(value), null); // redis
    assert(await (await fetch(url)).text()); // fetch
    await new Promise((resolve) => http.get(url, (response) => response.resume().on("end", resolve))); // http
    execFileSync("true", [value]); // execFileSync
    assert.equal((await promisify(execFile)("echo", [value])).stdout, `${value}\n`); // execFile
  }
  await Promise.all([client.end(), pool.end(), maria.end(), marias.end(), io.quit(), cache.quit()]);
}

void main();
