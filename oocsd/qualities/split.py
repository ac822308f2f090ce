"""Split: n * sum of (m_i / n - p0_i)^2."""

from oocsd.qualities.deviation import SquaredDeviation


class SplitQuality(SquaredDeviation):
    name = "split"
