"""How much work a table gets. The cost of a fit grows far more slowly than the table, and stops at `SAMPLE_ROWS`."""

from dataclasses import dataclass

MIN_ROWS = 40
SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Effort:
    folds: int
    block_rows: int  # the most cars that the Gaussian process relates to each other one by one
    shared_terms: int  # terms whose effect is learned across blocks
    kernels: int
    sketch: int  # coordinates into which a kernel's terms are projected
    tuning_rows: int  # in a block
    tuning_steps: int
    trees: int
    epochs: int
    width: int  # of a network's first layer

    @classmethod
    def for_table(cls, rows: int, views: int) -> "Effort":
        work = rows * max(1.0, views / 60)
        if work <= 18_000:
            steps = min(80, 20 + rows // 25)
            return cls(5, 1200, 800, 2, 96, 800, steps, min(220, rows // 5), 22, 96)
        if work <= 40_000:
            return cls(4, 800, 600, 2, 64, 700, 70, 200, 14, 64)
        return cls(3, 1000, 800, 1, 48, 800, 80, 70, 5, 48)
