"""What a column holds, and the conditions on it, in words and in SQL."""
