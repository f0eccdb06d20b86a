"""The host API from Python: pyACL's functions, and the objects of `jumar.acl`."""
