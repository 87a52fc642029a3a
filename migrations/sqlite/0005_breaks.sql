CREATE INDEX pool_breaks ON pool_generations (pool, version) WHERE action IN ('restore', 'retire');

-- Before format 3, a generation's time could be earlier than that of its parent.
CREATE INDEX pool_unordered_times ON pool_generations (pool, created_at, version) WHERE format < 3;
