"""Rules, intervals and the verdict. Works on summaries; per-image records come in through `sides.Evidence`."""
