"""Many runs: loading them, billing what they share once, tabulating and comparing them."""
