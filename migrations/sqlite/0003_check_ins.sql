-- What was last heard from each producer. It is outside the audit chain, and needs no backup.
-- Times are milliseconds since 1970, by the database's clock.
CREATE TABLE pool_check_ins (
    pool      TEXT   NOT NULL,
    producer  TEXT   NOT NULL,
    -- Its last check-in or enrolment.
    heard     BIGINT NOT NULL,
    -- Its last check-in, if it has sent one.
    reported  BIGINT,
    version   BIGINT,
    error     TEXT,
    -- The version of its last check-in without an error.
    confirmed BIGINT,
    -- The flush that last wrote this row, so that a replica can read only what is new.
    flush     BIGINT NOT NULL,
    PRIMARY KEY (pool, producer)
);

CREATE INDEX pool_check_ins_by_flush ON pool_check_ins (pool, flush);

-- For each pool, its last flush, and when servers were listening and producers were heard.
CREATE TABLE pool_vigils (
    pool        TEXT   NOT NULL PRIMARY KEY,
    flush       BIGINT NOT NULL DEFAULT 0,
    lease       BIGINT NOT NULL DEFAULT 0,
    kept_since  BIGINT NOT NULL DEFAULT 0,
    kept_until  BIGINT NOT NULL DEFAULT 0,
    heard_since BIGINT NOT NULL DEFAULT 0,
    heard_until BIGINT NOT NULL DEFAULT 0
);
