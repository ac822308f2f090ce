"""Results as text, JSON, CSV, HTML and plots.

Each file of `pages/` lays out one kind of result as the parts of `parts.py`, in the sentences of `wording/`.
`terminal.py`, `html.py` and `plots.py` draw such parts, and know nothing of results.
"""
