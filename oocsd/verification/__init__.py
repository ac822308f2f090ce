"""The figures and verdicts of rules, on the rows that were searched or on others."""
