"""What can be known about a kernel. Nothing here changes one."""
