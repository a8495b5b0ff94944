"""What keeps a kernel inside its buffers: bounds, entry checks and overlap."""
