"""A stream of bytes as blocks of UTF-8. charset-normalizer names the encoding."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

BLOCK_BYTES = 4 << 20
SAMPLE_BYTES = 16 << 10

# In order of preference where the library finds two equally clean. Given all the code pages that it knows, it takes
# a table with few accents for Chinese or Baltic text.
ENCODINGS = ["utf_8", "cp1252", "cp1250", "utf_16", "utf_32", "utf_16_le", "utf_16_be"]


def utf8_blocks(file: IO[bytes], encoding: str | None = None) -> Iterator[bytes]:
    """Valid UTF-8 without NUL or a byte-order mark. A byte that the encoding lacks becomes U+FFFD."""
    decoder = None
    while block := file.read(BLOCK_BYTES):
        if decoder is None:
            if encoding is None and block.isascii() and b"\0" not in block[:4]:  # says nothing of the encoding yet
                yield block.replace(b"\0", b"")
                continue
            decoder = codecs.getincrementaldecoder(encoding or _encoding_of(block))("replace")
            text = decoder.decode(block).removeprefix("\ufeff")
        else:
            text = decoder.decode(block)
        yield text.encode().replace(b"\0", b"")
    if decoder is not None:
        yield decoder.decode(b"", final=True).encode()


def _encoding_of(block: bytes) -> str:
    from charset_normalizer import from_bytes

    # The sample starts near the first byte that is not ASCII, and splits no character in any of the encodings.
    first = re.search(rb"[\x80-\xff]", block)
    start = max(0, first.start() - 256) // 4 * 4 if first else 0
    end = start + SAMPLE_BYTES
    if end < len(block) or len(block) == BLOCK_BYTES:
        end = min(end, len(block))
        end = next((cut for cut in range(end, start, -4) if block[cut - 2 : cut].isascii()), end)
    matches = from_bytes(
        block[start:end], steps=1, chunk_size=SAMPLE_BYTES, threshold=10, cp_isolation=ENCODINGS,
        preemptive_behaviour=False,
    )  # fmt: skip
    ranked = [(match.chaos, ENCODINGS.index(name)) for match in matches for name in match.could_be_from_charset]
    return ENCODINGS[min(ranked, default=(0, 0))[1]]
