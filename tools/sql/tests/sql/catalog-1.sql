-- A catalog that format version 1 wrote. Every later version must open it, so it is never changed.
PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE databases (
  name TEXT PRIMARY KEY,
  comment TEXT,
  location TEXT NOT NULL,
  properties TEXT NOT NULL
);
INSERT INTO "databases" VALUES('default','Default Hive database','','{}');
INSERT INTO "databases" VALUES('d','c','d.db','{"k":"v"}');
CREATE TABLE journal (steps TEXT NOT NULL);
INSERT INTO "journal" VALUES('[]');
CREATE TABLE partitions (
  owner INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
  name TEXT NOT NULL,
  location TEXT,
  storage INTEGER NOT NULL,
  protection INTEGER NOT NULL,
  PRIMARY KEY (owner, name)
) WITHOUT ROWID;
INSERT INTO "partitions" VALUES(1,'p=1',NULL,1,0);
INSERT INTO "partitions" VALUES(1,'p=2','d.db/t/two',1,1);
CREATE TABLE storages (
  id INTEGER PRIMARY KEY,
  owner INTEGER NOT NULL REFERENCES tables ON DELETE CASCADE,
  definition TEXT NOT NULL,
  UNIQUE (owner, definition)
);
INSERT INTO "storages" VALUES(1,1,'CREATE TABLE `unnamed` (
  `a` int,
  `b` string)
ROW FORMAT SERDE ''org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe''
WITH SERDEPROPERTIES (
  ''field.delim'' = '','')
STORED AS TEXTFILE');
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
INSERT INTO "tables" VALUES(1,'d','t','CREATE TABLE `unnamed` (
  `a` int,
  `b` string,
  `c` int)
PARTITIONED BY (
  `p` int)
STORED AS ORC
TBLPROPERTIES (
  ''field.delim'' = '','',
  ''hformat.former.serde.text'' = ''org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'')',0,'d.db/t',0,NULL);
INSERT INTO "tables" VALUES(2,'d','v','CREATE TABLE `unnamed` (
  `a` int,
  `b` string,
  `p` int)',0,'',0,'{"query":"SELECT * FROM t","database":"d","columns_seen":{"d.t":["a","b","p"]}}');
CREATE INDEX located_partitions ON partitions (owner, location) WHERE location IS NOT NULL;
COMMIT;
PRAGMA user_version = 1;
