"""Files as chunks of text cells. Nothing here knows what a header or a cell means.

Each format has a reader that yields `Chunk`s of whatever size suits it. `formats` picks the reader from the file's
first bytes, and `chunks.tidy` does what all formats share: blank rows, repeated headers, totals, limits, chunk size.
"""

from carwash.reading.cells import cells_of
from carwash.reading.chunks import Chunk, Reject
from carwash.reading.finding import date_in_name, find_files
from carwash.reading.formats import read_chunks

__all__ = ["Chunk", "Reject", "cells_of", "date_in_name", "find_files", "read_chunks"]
