"""The user's own SQL in `--target` and `--where`, checked and rewritten as DuckDB's syntax trees."""
