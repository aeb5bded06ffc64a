"""The stages that lead from the sources to a published version."""
