"""Results as tables, JSON, CSV, HTML and plots."""
