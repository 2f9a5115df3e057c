"""A stream of bytes as blocks of UTF-8. charset-normalizer names the encoding."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

BLOCK_BYTES = 4 << 20
SAMPLE_BYTES = 2 << 10

# The library strikes out those that do not fit, and the first that is left wins. Its own ranking is made for prose: it
# takes Western listings for Baltic or Chinese text, and cannot tell Polish from French. Hence one code page, and the
# `encoding` argument for the others.
PREFERENCE = {"utf_8": 0, "utf_32": 1, "utf_16": 1, "cp1252": 2, "latin_1": 3, "utf_16_le": 4, "utf_16_be": 4}
MAX_CHAOS = 2.0  # the library's measure: untidy cells stay under 1, and UTF-16 taken for single bytes is near 4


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
        block[start:end],
        steps=1,
        chunk_size=SAMPLE_BYTES,
        threshold=MAX_CHAOS,
        cp_isolation=list(PREFERENCE),
        preemptive_behaviour=False,
        enable_fallback=False,
    )
    fits = [(PREFERENCE[name], match.chaos, name) for match in matches for name in match.could_be_from_charset]
    return min(fits)[2] if fits else "utf_8"
