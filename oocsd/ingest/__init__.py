"""From users' files and frames to integer codes. All use of DuckDB is here."""
