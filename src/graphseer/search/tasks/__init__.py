"""Retrieval tasks: a corpus, queries and qrels, made from public data or generated."""
