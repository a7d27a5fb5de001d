"""Jinja templates. They print the IR and decide nothing."""
