-- The consumers that each producer has had, up to some version. It is worked out from the
-- generations, so it is outside the audit chain, and needs no backup.
CREATE TABLE pool_list_summaries (
    pool    TEXT NOT NULL PRIMARY KEY,
    summary TEXT NOT NULL
);
