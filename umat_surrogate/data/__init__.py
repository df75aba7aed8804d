"""The sequence format, and readers of other codes' files."""
