"""Times a kernel, and measures the limits of this machine to hold it against."""
