"""Code generated from proto/oakgall/v1 by `make proto`."""
