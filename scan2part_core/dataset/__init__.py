"""Reading a published version or a point set."""
