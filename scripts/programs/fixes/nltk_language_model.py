"""Train a bigram language model on n sentences, and measure its perplexity on others."""

import itertools
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "site-packages"))
sys.path.insert(0, str(Path(__file__).parent / "pkg"))

from nltk.lm import Laplace
from nltk.lm.preprocessing import pad_both_ends, padded_everygram_pipeline
from nltk.util import bigrams

SYLLABLES = [a + b for a in "bdklmnrst" for b in "aeiou"]
WORDS = ["".join(it) for it in itertools.islice(itertools.product(SYLLABLES, repeat=3), 6000)]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def main(n: int) -> None:
    rng = random.Random(3)
    sentences = [rng.choices(WORDS, cum_weights=WEIGHTS, k=rng.randint(6, 18)) for _ in range(n + n // 10)]
    model = Laplace(2)
    model.fit(*padded_everygram_pipeline(2, sentences[:n]))
    scores = [model.perplexity(bigrams(pad_both_ends(it, n=2))) for it in sentences[n:]]
    print(len(scores), f"{sum(scores) / len(scores):.4f}")


main(int(sys.argv[-1]))
