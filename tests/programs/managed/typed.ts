// Types and comments move the lines, so only the source map leads back here.
interface Sum {
  total: number;
}

type Rounds = number;

function accumulate(sum: Sum, rounds: Rounds): void {
  for (let round = 0; round < rounds; round++) {
    for (let number = 1; number < 50000; number++) {
      sum.total = (sum.total * 31 + Math.sqrt(sum.total + number)) % 1000003; // hot
    }
  }
}

accumulate({ total: 1 }, 300);
accumulate({ total: 2 }, 200);
