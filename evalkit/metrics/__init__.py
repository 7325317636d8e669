"""One module a metric. Each has the same steps: start, update, merge, compute."""
