-- All the rights that the daemon needs. Safe to run twice. First make its user, with a password of your own:
--   CREATE USER stoker IDENTIFIED BY '...';

-- This fails if the user is missing, whom a GRANT on some servers would create without a password.
ALTER USER stoker WITH MAX_UPDATES_PER_HOUR 0;
GRANT SELECT, SHOW VIEW, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO stoker;
