"""How much work a table gets. The cost of a fit grows far more slowly than the table, and stops at `SAMPLE_ROWS`."""

from dataclasses import dataclass

MIN_ROWS = 40
SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Effort:
    folds: int
    block_rows: int  # the most cars that the Gaussian process relates to each other one by one
    kernels: int
    sketch: int  # coordinates into which a kernel's terms are projected
    tuning_steps: int
    trees: int
    epochs: int
    width: int  # of a network's first layer

    @classmethod
    def for_table(cls, rows: int, views: int) -> "Effort":
        work = rows * max(1.0, views / 60)
        if work <= 18_000:
            steps = min(80, 10 + rows // 15)
            trees = min(220, 1 + rows // 5)
            return cls(
                folds=5, block_rows=1200, kernels=2, sketch=96, tuning_steps=steps, trees=trees, epochs=22, width=96
            )
        if work <= 40_000:
            return cls(folds=4, block_rows=1000, kernels=2, sketch=64, tuning_steps=80, trees=150, epochs=12, width=64)
        return cls(folds=3, block_rows=1000, kernels=1, sketch=48, tuning_steps=80, trees=70, epochs=5, width=48)
