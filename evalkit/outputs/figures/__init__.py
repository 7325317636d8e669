"""PNG figures of a summary."""
