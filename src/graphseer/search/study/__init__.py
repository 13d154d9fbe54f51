"""The study of the GxNet report: every ranker on every task."""
