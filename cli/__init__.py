"""The `hiergen` command."""
