"""Side-by-side timings against other implementations."""
