"""The aclrt functions: devices, contexts, streams, events, memory and copies."""
