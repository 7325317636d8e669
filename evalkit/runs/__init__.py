"""The run log: what was measured at each step of a training run."""
