"""Trainable baselines: graph matching networks, IsoNet and a bag of subtrees."""
