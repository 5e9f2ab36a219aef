"""A reader for each kind of file. Each returns an `Image`, as it is stored."""
