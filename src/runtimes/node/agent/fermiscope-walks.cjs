// Takes V8's snapshots of all objects, by the rules of `runtimes/walks.rs`. They stay in the agent's private folder.
"use strict";

const { renameSync } = require("fs");
const { costOf, guarded } = require("./fermiscope-inspector.cjs");
const [clock, memoryUsage] = [process.hrtime.bigint, process.memoryUsage];

const [YOUNGEST_MS, REST_FACTOR] = [100, 4];
/** To take a snapshot, V8 needs as much memory again, and about a minute for each GiB. */
const LARGEST_HEAP = 512 << 20;
const now = () => Number(clock()) / 1e6;

/**
 * The sampled bytes that the user's own code holds, and no import.
 * @type {(node: import("inspector").HeapProfiler.SamplingHeapProfileNode, isOwn?: boolean) => number}
 */
function programsBytes({ callFrame: { url }, selfSize, children }, isOwn = false) {
  const isLibrarys = !url || url.startsWith("node:") || url.includes("/node_modules/");
  isOwn = isLibrarys ? isOwn && !url.startsWith("node:internal/modules/") : !url.includes("/fermiscope-");
  return children.reduce((sum, child) => sum + programsBytes(child, isOwn), isOwn ? selfSize : 0);
}

/** @param {number} fewestBytes */
function start(fewestBytes) {
  const born = now();
  let [heldAtLast, walked, cost, mostBufferBytes, hasEnded] = [fewestBytes / 2, 0, 0, 0, false];
  /** Returns the milliseconds of all walks so far. @type {(sampled: number, isLeaving?: boolean) => number} */
  const walkIfDue = (sampled, isLeaving) => {
    const [began, { arrayBuffers, heapUsed }] = [now(), memoryUsage()];
    mostBufferBytes = Math.max(mostBufferBytes, arrayBuffers);
    const held = Math.round(sampled + (sampled > 0 && arrayBuffers >= 4 * fewestBytes ? arrayBuffers : 0));
    const isRested = began - born - walked >= YOUNGEST_MS + (REST_FACTOR - 1) * cost;
    const isDue = isLeaving ? held >= Math.max(1.25 * heldAtLast, fewestBytes) : held >= 2 * heldAtLast && isRested;
    if (isDue && !hasEnded && heapUsed <= LARGEST_HEAP) {
      const path = `${__filename}.graph-${process.pid}-${(heldAtLast = held)}`;
      cost += costOf(guarded(() => renameSync(require("v8").writeHeapSnapshot(`${path}.part`), path)));
      walked += now() - began;
    }
    hasEnded ||= Boolean(isLeaving);
    return walked;
  };
  return { walkIfDue, milliseconds: () => walked, mostBufferBytes: () => mostBufferBytes };
}

module.exports = { programsBytes, start };
