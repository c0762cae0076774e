"""The updates that chains are made of. Each leaves the posterior unchanged."""
