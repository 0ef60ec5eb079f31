-- Creates the outbox: stoker.cache_set(key, value, ttl) and stoker.cache_delete(key), which act only if the transaction
-- commits. Needs no plugin. Safe to run twice, but a trigger that fires meanwhile can fail for want of its procedure.
-- The procedures run with the rights of the user who runs this script.

CREATE DATABASE IF NOT EXISTS stoker;
USE stoker;

-- The rows matter only in the binlog, so BLACKHOLE is best. MariaDB has it after INSTALL SONAME 'ha_blackhole'.
SET @stoker_table = CONCAT(
  'CREATE TABLE IF NOT EXISTS outbox (
     id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
     cache_key LONGBLOB NOT NULL,
     cache_value LONGBLOB COMMENT ''NULL deletes the key'',
     ttl INT UNSIGNED NOT NULL COMMENT ''seconds, or 0 for none''
   ) ENGINE = ',
  IF(EXISTS(SELECT 1 FROM information_schema.ENGINES WHERE ENGINE = 'BLACKHOLE' AND SUPPORT IN ('YES', 'DEFAULT'))
       /*!50708 AND UPPER(CAST(@@disabled_storage_engines AS CHAR)) NOT LIKE '%BLACKHOLE%' */,
     'BLACKHOLE', 'InnoDB'));
PREPARE stoker_table FROM @stoker_table;
EXECUTE stoker_table;
DEALLOCATE PREPARE stoker_table;

DROP PROCEDURE IF EXISTS cache_set;
DROP PROCEDURE IF EXISTS cache_delete;

DELIMITER //

-- No key, value or number fails the caller's write. The id is not AUTO_INCREMENT, which would change LAST_INSERT_ID().
-- UUID() makes a session in MIXED format log the row, not the statement.
CREATE PROCEDURE cache_set(new_key LONGBLOB, new_value LONGBLOB, new_ttl DOUBLE) MODIFIES SQL DATA
BEGIN
  DECLARE entry BIGINT UNSIGNED DEFAULT UUID_SHORT();
  IF new_key IS NOT NULL THEN
    INSERT INTO stoker.outbox (id, cache_key, cache_value, ttl)
      VALUES (entry, new_key, IF(new_ttl < 0 OR UUID() IS NULL, NULL, new_value),
              LEAST(GREATEST(CEIL(IFNULL(new_ttl, 0)), 0), 315360000));
    IF EXISTS(SELECT 1 FROM stoker.outbox WHERE id = entry) THEN
      DELETE FROM stoker.outbox WHERE id = entry;
    END IF;
  END IF;
END//

CREATE PROCEDURE cache_delete(old_key LONGBLOB) MODIFIES SQL DATA
  CALL stoker.cache_set(old_key, NULL, 0)//

DELIMITER ;
