"""Tables to and from other libraries' objects."""
