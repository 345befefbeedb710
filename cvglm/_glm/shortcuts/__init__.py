"""Many splits' fits from one, each with a check that it is exact."""
