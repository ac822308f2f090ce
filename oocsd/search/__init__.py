"""Exact top-k subgroup discovery by branch and bound."""
