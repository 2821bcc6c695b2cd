"""Collections. In the code a collection's page is a leaf, to tell it from a job's page and from the Page message."""
