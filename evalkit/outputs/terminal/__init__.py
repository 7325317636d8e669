"""Summaries for the terminal. Everything is built as `Text`, so that no name is ever read as markup."""
