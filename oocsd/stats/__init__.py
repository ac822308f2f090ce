"""Tests and intervals. P-values are kept as logarithms, since a correction may multiply them by 2^1000."""
