"""Sources whose syntax or exact signature leaves one way to read them."""
