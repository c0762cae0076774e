"""A finished fit's record, and what is read from it: summaries, predictions, ArviZ and files."""
