-- The database in which the head was written. In any other, the pool has been restored.
ALTER TABLE pool_heads ADD COLUMN database_id TEXT;
