"""Reading PAGE and ALTO, and writing every output format. `catalogue` lists the formats."""
