-- The tables that the rules of docker/stoker.conf follow.

CREATE DATABASE shop CHARSET utf8mb4;
USE shop;

CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, email VARCHAR(80) NOT NULL UNIQUE);
INSERT INTO users VALUES (1, 'Ada', 'ada@example.org'), (2, 'Grace', 'grace@example.org');

CREATE TABLE posts (id INT PRIMARY KEY, author_id INT NOT NULL, title VARCHAR(200) NOT NULL);
INSERT INTO posts VALUES (1, 1, 'Hello');
