-- The consumers that each producer has had, up to some version. It is worked out from the
-- generations, so it is outside the audit chain, and needs no backup.
CREATE TABLE pool_list_summaries (
    pool    TEXT NOT NULL PRIMARY KEY,
    summary TEXT NOT NULL
);

-- The servers' role may not own the tables. It gets the rights that it has to `pool_heads`.
DO $$
DECLARE
    granted RECORD;
BEGIN
    FOR granted IN
        SELECT privilege_type, CAST(grantee AS regrole) AS grantee
        FROM pg_class, aclexplode(relacl)
        WHERE oid = to_regclass('pool_heads') AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT %s ON pool_list_summaries TO %s', granted.privilege_type, granted.grantee);
    END LOOP;
END
$$;
