"""A seeded, dirty feed of simulated listings in the 66 columns of the 2020 CarGurus crawl.

A seed fixes a market: its trims with their specifications (`trims`), and its dealers and colours (`dealers`). Each
night draws new listings from that market (`listings`), so nights differ only by chance unless the market is shifted.
Only the columns' names, gaps and cardinalities follow the real data. Every value is made up.
"""

from carwash.simulation.feed import simulate

__all__ = ["simulate"]
