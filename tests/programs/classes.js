// Two classes with one method's name, and a stack that is deeper than V8 keeps.

class Small {
  run() {
    let sum = 0;
    for (let step = 0; step < 1e7; step++) sum = (sum * 31 + step) % 1000003;
    return sum;
  }
}

class Big {
  run() {
    let sum = 0;
    for (let step = 0; step < 9e7; step++) sum = (sum * 31 + step) % 1000003;
    return sum;
  }
}

/** @type {(depth: number) => number} */
const walk = (depth) => (depth ? walk(depth - 1) + 1 : new Small().run() + new Big().run());

function render() {
  return walk(Number(process.argv[2]));
}

console.log(render());
