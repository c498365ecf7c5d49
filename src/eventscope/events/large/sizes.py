"""When input counts as large, and the size of its pieces. No result depends on these."""

LARGE_BYTES = 128 << 20  # of text
LARGE_CELLS = 30_000_000  # of Parquet
PACKING = 6  # how much larger gzipped text is taken to be

CHUNK_BYTES = 8 << 20  # of text, parsed at once
BLOCK_ROWS = 1 << 19
FEWEST_BLOCKS = 8  # so that a cluster shares even a small input
MOST_BUCKETS = 256  # of a sort; past that they grow instead
SAMPLE_ROWS = 100_000  # from which the clock is guessed
WITNESS_ROWS = 2_000
READERS = 3  # threads, each of which holds a block and mostly waits for polars' own
