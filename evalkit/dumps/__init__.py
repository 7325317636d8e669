"""Files and tensors to checked chunks."""
