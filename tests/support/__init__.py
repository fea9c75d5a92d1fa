"""What the tests and benchmarks share: a scripted model server, and ways to drive wakeline."""
