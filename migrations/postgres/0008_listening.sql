-- When servers were listening, for all pools whose leases allow the same break. It is outside the
-- audit chain, and needs no backup. Times are milliseconds, by the database's clock.
CREATE TABLE pool_listening (
    longest_break BIGINT NOT NULL PRIMARY KEY,
    kept_since    BIGINT NOT NULL,
    kept_until    BIGINT NOT NULL
);

-- The servers' role may not own the tables. It gets the rights that it has to `pool_vigils`.
DO $$
DECLARE
    granted RECORD;
BEGIN
    FOR granted IN
        SELECT privilege_type, CAST(grantee AS regrole) AS grantee
        FROM pg_class, aclexplode(relacl)
        WHERE oid = to_regclass('pool_vigils') AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT %s ON pool_listening TO %s', granted.privilege_type, granted.grantee);
    END LOOP;
END
$$;
