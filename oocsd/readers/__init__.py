"""Reading any source as one typed table. `dataset.open_dataset` is the way in."""
