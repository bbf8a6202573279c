"""What is learned, and the versions in which it is published."""
