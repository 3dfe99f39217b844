"""One module for each revision. Each is also named in `schema.REVISIONS`."""
