"""Both papers' tables, on the bird and the grocery photos."""
