-- When servers were listening, for all pools whose leases allow the same break. It is outside the
-- audit chain, and needs no backup. Times are milliseconds, by the database's clock.
CREATE TABLE pool_listening (
    longest_break BIGINT NOT NULL PRIMARY KEY,
    kept_since    BIGINT NOT NULL,
    kept_until    BIGINT NOT NULL
);
