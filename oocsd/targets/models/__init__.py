"""`--prediction`: the target is how wrong a model is. One file for each family of metrics."""
