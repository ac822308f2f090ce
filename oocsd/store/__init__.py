"""Forests that last: building, opening, extending and checking stores."""
