"""From bytes to a table, a document or lines, before any has a meaning."""
