-- Each shard has these tables. Shard 0 holds the users with even ids, and gives their photos even ids; shard 1, the odd.
CREATE DATABASE photos CHARSET utf8mb4;
CREATE TABLE photos.users (
  id INT PRIMARY KEY,
  name VARCHAR(100) NOT NULL
);
CREATE TABLE photos.photos (
  id BIGINT PRIMARY KEY,
  user_id INT NOT NULL,
  title VARCHAR(200) NOT NULL,
  story TEXT,
  is_public BOOL NOT NULL DEFAULT TRUE,
  views INT NOT NULL DEFAULT 0,
  KEY (user_id, id)
);
