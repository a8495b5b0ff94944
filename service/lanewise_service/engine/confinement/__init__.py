"""Has the kernel confine a worker and whatever it starts. docs/security.md says what that promises."""
