// Format a JSON file that holds a sensor's description and n of its readings.
"use strict";

const { createHash } = require("node:crypto");
const prettier = require("./pkg");

async function main(n) {
  const data = {
    sensor: { id: "TH-204", site: "North field", unit: "mV", interval: 60 },
    events: Array.from({ length: Math.floor(n / 500) }, (_, i) => ({ at: i * 500, kind: "calibration", ok: i % 7 > 0 })),
    readings: Array.from({ length: n }, (_, i) => ((i * 7919) % 10007) / 10),
  };
  const text = await prettier.format(JSON.stringify(data), { parser: "json" });
  console.log(createHash("md5").update(text).digest("hex"));
}

main(Number(process.argv.at(-1)));
