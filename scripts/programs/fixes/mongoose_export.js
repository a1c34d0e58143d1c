// Export a shop's orders as lines of JSON, n times in all. No database is used.
"use strict";

const { createHash } = require("node:crypto");
const mongoose = require("./pkg");

const { Schema } = mongoose;
const Address = new Schema({ street: String, city: String }, { _id: false });
const Price = new Schema({ amount: Number, currency: String }, { _id: false });
const Line = new Schema({ sku: String, quantity: Number, price: Price }, { _id: false });
const schema = new Schema({ _id: Number, customer: String, address: Address, lines: [Line] });
const Order = mongoose.model("Order", schema.set("autoCreate", false).set("autoIndex", false));

function order(i) {
  const lines = Array.from({ length: 8 }, (_, k) => ({
    sku: `S-${(i * 7 + k) % 500}`,
    quantity: 1 + (k % 3),
    price: { amount: (i + k * 13) % 200, currency: "EUR" },
  }));
  return Order.hydrate({ _id: i, customer: `Customer ${i}`, address: { street: `${i} High St`, city: "Leeds" }, lines });
}

function main(n) {
  const hash = createHash("md5");
  const orders = Array.from({ length: 200 }, (_, i) => order(i));
  for (let i = 0; i < n; i++) {
    hash.update(`${JSON.stringify(orders[i % orders.length])}\n`);
  }
  console.log(hash.digest("hex"));
}

main(Number(process.argv.at(-1)));
