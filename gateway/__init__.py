"""The REST gateway and its worker. They load no model."""
