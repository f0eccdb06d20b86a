"""aclTensor, aclScalar, and the arrays and lists."""
