"""Rules, intervals and the verdict. Works on summaries; per-image evidence comes in through `Evidence`."""
