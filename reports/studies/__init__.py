"""A script for each study. Its docstring is the title and the claim, and `run` fills the page."""
