// An Express project. It has an N+1 and lacks an index, unless MENDED is edited.
const express = require("express");
const { Pool } = require("pg");

const MENDED = false;
const pool = new Pool({ host: "127.0.0.1", user: "tester", database: "postgres" });
const table = MENDED ? "indexed_orders" : "orders";

/** @type {(text: string, values: unknown[]) => Promise<any[]>} */
const query = async (text, values) => (await pool.query(text, values)).rows;

async function oneByOne() {
  const found = await query(`SELECT id, customer_id FROM ${table} WHERE reference = 'R-secret-7' ORDER BY id`, []); // scanning
  const names = [];
  for (const order of found) {
    const [customer] = await query("SELECT name FROM customers WHERE id = $1", [order.customer_id]); // each
    names.push(customer.name);
  }
  return names;
}

async function joined() {
  const text = `SELECT name FROM ${table} o JOIN customers c ON c.id = customer_id WHERE reference = $1 ORDER BY o.id`;
  return (await query(text, ["R-secret-7"])).map((row) => row.name);
}

const app = express();
app.get("/orders", async (/** @type {unknown} */ _, /** @type {any} */ response) => {
  response.json({ names: await (MENDED ? joined() : oneByOne()) });
});
app.listen(Number(process.argv[2]), "127.0.0.1");
