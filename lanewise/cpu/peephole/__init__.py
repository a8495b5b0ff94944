"""Small improvements to a vector loop."""
