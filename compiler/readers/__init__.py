"""Readers: from a file or a folder to an `Ontology`."""
