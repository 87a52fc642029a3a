-- The time of its last check-in without an error.
ALTER TABLE pool_check_ins ADD COLUMN confirmed_at BIGINT;
-- It was last told to check in again after this many milliseconds.
ALTER TABLE pool_check_ins ADD COLUMN repeat_after BIGINT;
-- The machine that last checked in under its name, and any other that does too, as JSON.
ALTER TABLE pool_check_ins ADD COLUMN sighting TEXT;

UPDATE pool_check_ins SET confirmed_at = reported, repeat_after = 60000 WHERE reported IS NOT NULL;
