"""How long a stream has said little that is new, as told by a compressor that holds its history."""

import zstandard

from akasha_session.watch import wording

# Compressed bytes per byte. Healthy prose costs about 0.6, a verbatim repeat next to nothing.
_STALE = 0.3
_BLOCK_OVERHEAD = 8
# New bytes that a stale stretch survives, so that an odd fresh phrase does not end it.
_MAX_SLACK = 100
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)


class Novelty:
    """Measures blocks in turn; `stale` is the number of latest characters that compressed to little."""

    __slots__ = ("_compressor", "_slack", "stale")

    def __init__(self, *, window_log: int) -> None:
        parameters = zstandard.ZstdCompressionParameters(
            window_log=window_log,
            hash_log=window_log - 3,
            min_match=6,
            strategy=zstandard.STRATEGY_FAST,
            # A step above zero also turns off the entropy coding of literals, which is most of the cost.
            target_length=1,
        )
        self._compressor = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
        self._slack = 0.0
        self.stale = 0

    def add(self, block: str) -> None:
        data = wording.encode(block).translate(_DIGITS_ALIKE)
        compressor = self._compressor
        cost = len(compressor.compress(data)) + len(compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
        slack = self._slack + _STALE * len(data) + _BLOCK_OVERHEAD - cost
        if slack < 0:
            self._slack = self.stale = 0
        else:
            self._slack = min(slack, _MAX_SLACK)
            self.stale += len(block)
