"""From the user's table to the standardised problem that the engines solve."""
