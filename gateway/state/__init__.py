"""What the gateway stores: a database and blobs, through the same code on one machine and in a cluster."""
