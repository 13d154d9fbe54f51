"""Sentences as dependency trees. Parsing and word vectors need the `text` extra."""
