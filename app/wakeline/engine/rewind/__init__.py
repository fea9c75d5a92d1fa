"""Recording what calls do to the files, and taking that back."""
