"""The sources of force that a `System` adds up, one to a file."""
