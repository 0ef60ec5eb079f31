"""Writers, late readers and faults, all at once. Whenever all is quiet, the caches must equal the database."""
