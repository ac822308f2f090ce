"""Putting the staged files of a source together as one table."""
