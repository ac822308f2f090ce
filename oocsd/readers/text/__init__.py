"""Text as people save it: where the table lies in a file, and what its cells mean."""
