-- A replica that lost the race to write a pool claims the next turn, until `expires`:
-- milliseconds since 1970, by the database's clock. Nothing here needs a backup.
CREATE TABLE pool_claims (
    pool    TEXT   NOT NULL PRIMARY KEY,
    holder  BIGINT NOT NULL,
    expires BIGINT NOT NULL
);
