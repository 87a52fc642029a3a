-- `allot prune` has moved the generations before this one to an archive.
ALTER TABLE pool_heads ADD COLUMN first_kept BIGINT NOT NULL DEFAULT 1;
