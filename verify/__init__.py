"""Check a generated head against an interpreted reference."""
