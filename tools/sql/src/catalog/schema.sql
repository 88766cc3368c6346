-- Format version 1. Definitions are CREATE TABLE statements; properties, views and steps are JSON.
CREATE TABLE databases (
  name TEXT PRIMARY KEY,
  comment TEXT,
  location TEXT NOT NULL,
  properties TEXT NOT NULL
);
CREATE TABLE tables (
  id INTEGER PRIMARY KEY,
  database TEXT NOT NULL REFERENCES databases,
  name TEXT NOT NULL,
  definition TEXT NOT NULL,
  external INTEGER NOT NULL,
  location TEXT NOT NULL,
  protection INTEGER NOT NULL, -- 1 NO_DROP, 2 CASCADE, 4 OFFLINE
  view TEXT,
  UNIQUE (database, name)
);
-- The definitions that a table's partitions have had. Most partitions share one.
CREATE TABLE storages (
  id INTEGER PRIMARY KEY,
  owner INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
  definition TEXT NOT NULL,
  UNIQUE (owner, definition)
);
CREATE TABLE partitions (
  owner INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
  name TEXT NOT NULL,
  location TEXT,
  storage INTEGER NOT NULL,
  protection INTEGER NOT NULL,
  PRIMARY KEY (owner, name)
) WITHOUT ROWID;
CREATE INDEX located_partitions ON partitions (owner, location) WHERE location IS NOT NULL;
CREATE TABLE journal (steps TEXT NOT NULL);

INSERT INTO databases VALUES ('default', 'Default Hive database', '', '{}');
INSERT INTO journal VALUES ('[]');
PRAGMA user_version = 1;
