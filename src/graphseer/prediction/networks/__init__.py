"""The networks. Each maps a packed batch of G molecules to outputs [G, outputs]."""
