-- The last report of each reporter. It is outside the audit chain, and needs no backup.
CREATE TABLE pool_probes (
    pool   TEXT   NOT NULL,
    name   TEXT   NOT NULL,
    -- Milliseconds since 1970, by the database's clock.
    heard  BIGINT NOT NULL,
    -- What it says and since when, as JSON.
    report TEXT   NOT NULL,
    PRIMARY KEY (pool, name)
);
