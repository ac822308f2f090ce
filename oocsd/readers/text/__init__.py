"""Finding the numbers, dates and times in columns of text. `inference.type_text` is the way in."""
