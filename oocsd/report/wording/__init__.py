"""The sentences and figures that the terminal and the HTML report share."""
