-- Removes the outbox. First drop the triggers that call it, and take it out of stoker's config. Safe to run twice.
-- The database stoker stays, as it may hold something else.

DROP PROCEDURE IF EXISTS stoker.cache_set;
DROP PROCEDURE IF EXISTS stoker.cache_delete;
DROP TABLE IF EXISTS stoker.outbox;
