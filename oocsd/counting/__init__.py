"""Counting batches of descriptions over a forest. Counts add up across segments, threads and workers."""
