"""The gRPC transport: one server for every stage, and one client."""
