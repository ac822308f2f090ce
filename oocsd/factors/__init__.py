"""The few columns that matter, each allowing for the others: an additive model on bands of each."""
