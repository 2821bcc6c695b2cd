"""The built-in stages. They import `oakgall`, and never each other."""
