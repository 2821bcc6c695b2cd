"""Network parts that several stages build on. These modules need torch."""
