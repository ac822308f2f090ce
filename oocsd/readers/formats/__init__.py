"""One file for each format, which turns a source into Parquet. `registry.py` lists them."""
