"""Molecular property prediction: Graphormer and ExpC*."""
