"""The ways of fitting a `Model`. None of them names a concrete prior or likelihood."""
