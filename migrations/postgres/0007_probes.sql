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

-- The servers' role may not own the tables. It gets the rights that it has to check-ins.
DO $$
DECLARE
    granted RECORD;
BEGIN
    FOR granted IN
        SELECT privilege_type, CAST(grantee AS regrole) AS grantee
        FROM pg_class, aclexplode(relacl)
        WHERE oid = to_regclass('pool_check_ins') AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT %s ON pool_probes TO %s', granted.privilege_type, granted.grantee);
    END LOOP;
END
$$;
