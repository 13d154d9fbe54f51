"""Graph search: indexes and rankers."""
