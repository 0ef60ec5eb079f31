-- Keeps stock:ID through the outbox (outbox.sql). A rollback sends nothing, and an outage of the cache loses nothing.

CREATE DATABASE IF NOT EXISTS stoker_example;
USE stoker_example;
CREATE TABLE IF NOT EXISTS stock (id INT PRIMARY KEY, on_hand INT NOT NULL, reserved INT NOT NULL);

DROP TRIGGER IF EXISTS stock_inserted;
CREATE TRIGGER stock_inserted AFTER INSERT ON stock FOR EACH ROW
  CALL stoker.cache_set(CONCAT('stock:', NEW.id), NEW.on_hand - NEW.reserved, 3600);

DROP TRIGGER IF EXISTS stock_updated;
DELIMITER //
CREATE TRIGGER stock_updated AFTER UPDATE ON stock FOR EACH ROW
BEGIN
  IF NEW.id <> OLD.id THEN
    CALL stoker.cache_delete(CONCAT('stock:', OLD.id));
  END IF;
  CALL stoker.cache_set(CONCAT('stock:', NEW.id), NEW.on_hand - NEW.reserved, 3600);
END//
DELIMITER ;

DROP TRIGGER IF EXISTS stock_deleted;
CREATE TRIGGER stock_deleted AFTER DELETE ON stock FOR EACH ROW
  CALL stoker.cache_delete(CONCAT('stock:', OLD.id));
