"""What a shell line would do, judged without running it."""
