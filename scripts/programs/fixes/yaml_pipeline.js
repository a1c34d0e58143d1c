// Load a CI pipeline file of n jobs, and list what each stage runs.
"use strict";

const { createHash } = require("node:crypto");
const YAML = require("./pkg");

const STAGES = ["build", "test", "deploy"];

function pipeline(n) {
  const parts = [`stages: [${STAGES.join(", ")}]\n`];
  for (let i = 0; i < n; i++) {
    const service = Math.floor(i / 10);
    if (i % 10 === 0) {
      parts.push(`.env-${service}: &env-${service}\n  SERVICE: service-${service}\n  LOG_LEVEL: info\n`);
      parts.push(`.setup-${service}: &setup-${service}\n  - cd services/${service}\n  - npm ci\n`);
    }
    parts.push(`job-${i}:
  stage: ${STAGES[i % 3]}
  image: node:20
  variables: *env-${service}
  before_script: *setup-${service}
  script:
    - npm run task-${i % 10}
  timeout: ${10 + (i % 20)}m
`);
  }
  return parts.join("\n");
}

function main(n) {
  const config = YAML.parse(pipeline(n));
  const plan = config.stages.map((stage) => Object.values(config).filter((job) => job.stage === stage));
  console.log(createHash("md5").update(JSON.stringify(plan)).digest("hex"));
}

main(Number(process.argv.at(-1)));
