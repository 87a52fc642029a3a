CREATE TABLE pool_generations (
    pool          TEXT    NOT NULL,
    version       BIGINT  NOT NULL CHECK (version > 0),
    format        BIGINT  NOT NULL,
    created_at    TEXT    NOT NULL,
    actor         TEXT    NOT NULL,
    reason        TEXT,
    action        TEXT    NOT NULL,
    planner       TEXT    NOT NULL,
    mass_removal  BOOLEAN NOT NULL,
    checkpoint    BOOLEAN NOT NULL,
    digest        TEXT    NOT NULL,
    parent_digest TEXT,
    changes       TEXT    NOT NULL,
    content       TEXT    NOT NULL,
    PRIMARY KEY (pool, version)
);

CREATE INDEX pool_checkpoints ON pool_generations (pool, version) WHERE checkpoint;

-- The newest generation of each pool. A chain of digests alone cannot show that its end is gone.
CREATE TABLE pool_heads (
    pool    TEXT   NOT NULL PRIMARY KEY,
    version BIGINT NOT NULL,
    digest  TEXT   NOT NULL
);

CREATE FUNCTION pool_generations_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'pool_generations is append-only';
END
$$;

CREATE TRIGGER pool_generations_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON pool_generations
FOR EACH STATEMENT EXECUTE FUNCTION pool_generations_refuse();
