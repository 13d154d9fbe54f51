"""Graph kernels, as rankers and as scikit-learn transformers. They import no torch."""
