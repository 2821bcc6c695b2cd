"""Jobs: many pages, stored first and read by workers."""
