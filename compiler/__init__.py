"""From a hierarchy file to the source of a head. Never imports torch."""
