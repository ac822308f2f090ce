"""Gini: n / (N - n) * sum of (m_i / n - p0_i)^2."""

from oocsd.qualities.deviation import SquaredDeviation


class Gini(SquaredDeviation):
    name = "gini"
    is_per_other_row = True
