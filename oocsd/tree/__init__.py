"""FP-tree segments as flat arrays, and the forest that they form."""
