-- Who took a consumer out is found without going through the many generations that cannot have.
CREATE INDEX pool_decisions ON pool_generations (pool, version)
WHERE action NOT IN ('enroll', 'unenroll', 'step', 'weigh');
