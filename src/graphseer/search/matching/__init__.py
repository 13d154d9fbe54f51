"""One-to-one matches of a query into corpus graphs: the exact ones, and the cheapest."""
