"""thrift, which is not from the paper."""
