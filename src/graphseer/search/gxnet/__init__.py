"""GxNet: the sampled walks of its report, SPRW, and the guided match."""
