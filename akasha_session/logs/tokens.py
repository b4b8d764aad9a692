"""A token estimate that needs no tokenizer."""

BASIS = "estimate: 1 token for 4 ASCII characters, 0.75 for a CJK character"


def estimate_tokens(text: str) -> int:
    """Estimate by UTF-8 length, in which a CJK character weighs three ASCII ones."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return (size + 3) // 4
