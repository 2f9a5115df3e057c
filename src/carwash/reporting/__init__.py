"""The report: `Facts` in, one self-contained HTML page out."""

from carwash.reporting.checks import Verdict, judge
from carwash.reporting.facts import Facts
from carwash.reporting.page import render

__all__ = ["Facts", "Verdict", "judge", "render"]
