"""The Python API: thin, and shared with the command line."""
