"""What front ends that work line by line share: progress on standard error, and questions on the terminal."""
