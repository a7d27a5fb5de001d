"""The release. The package's metadata takes it from here."""

VERSION = "0.2.0"
