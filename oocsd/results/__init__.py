"""Results as plain data, and reading saved ones back."""
