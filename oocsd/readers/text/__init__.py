"""Finding the numbers, dates and times in columns of text. `columns.type_text` is the way in."""
