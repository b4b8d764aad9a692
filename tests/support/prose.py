"""Text that never loops."""

import random
import string
from functools import cache


@cache
def prose(chars, *, bold=0, seed=0):
    """Exactly `chars` characters of made-up words, holding `bold` marks."""
    rng = random.Random(seed)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(chars // 3)]
    return " ".join("**" * (number < bold) + word for number, word in enumerate(words))[:chars]
