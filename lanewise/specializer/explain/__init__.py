"""Shows a call's decisions in the terms of the user's Python."""
