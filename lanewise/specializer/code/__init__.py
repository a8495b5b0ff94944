"""The kernel that is being written: a tree of statements that can still be added to anywhere, and its text."""
