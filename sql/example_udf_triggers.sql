-- Keeps url:ID with the memc_* functions (udf_install.sql). They act at once, so a rollback does not undo them, and a
-- write made while the cache is away is lost. The TTL bounds how long either leaves a key wrong.

CREATE DATABASE IF NOT EXISTS stoker_example;
USE stoker_example;
CREATE TABLE IF NOT EXISTS urls (id INT PRIMARY KEY, url VARCHAR(2000) NOT NULL);

DROP TRIGGER IF EXISTS url_inserted;
CREATE TRIGGER url_inserted AFTER INSERT ON urls FOR EACH ROW
  SET @done = memc_set(CONCAT('url:', NEW.id), NEW.url, 3600);

DROP TRIGGER IF EXISTS url_updated;
CREATE TRIGGER url_updated AFTER UPDATE ON urls FOR EACH ROW
  SET @moved = IF(NEW.id <> OLD.id, memc_delete(CONCAT('url:', OLD.id)), 0),
      @done = memc_set(CONCAT('url:', NEW.id), NEW.url, 3600);

DROP TRIGGER IF EXISTS url_deleted;
CREATE TRIGGER url_deleted AFTER DELETE ON urls FOR EACH ROW
  SET @done = memc_delete(CONCAT('url:', OLD.id));
