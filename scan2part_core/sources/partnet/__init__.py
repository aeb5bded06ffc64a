"""PartNet v0: shapes annotated with trees of parts."""
