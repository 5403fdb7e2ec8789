-- How the warehouse beside this file was made. It is never made again, only added to.

CREATE DATABASE shop COMMENT 'described' WITH DBPROPERTIES ('owner' = 'ada');

CREATE TABLE types (
  b BOOLEAN, t TINYINT, s SMALLINT, i INT, l BIGINT, f FLOAT, d DOUBLE, n DECIMAL(38, 10),
  text STRING COMMENT 'any text', v VARCHAR(9), c CHAR(4), bytes BINARY, day DATE, moment TIMESTAMP
) CLUSTERED BY (b, t, s, i, l, f, d, n, text, v, c, bytes, day, moment) SORTED BY (i DESC, text) INTO 3 BUCKETS;
INSERT INTO types VALUES
  (true, 127, 32767, 2147483647, 9223372036854775807, 1.5, 1e300, '1234567890123456789012345678.0123456789',
   'Ærø 北京', 'nine nine', 'four', 'high', '9999-12-31', '9999-12-31 23:59:59.999999'),
  (false, -128, -32768, -2147483648, '-9223372036854775808', '-Infinity', 'NaN', '-0.0000000001',
   '', '', 'a', 'low', '0001-01-01', '0001-01-01 00:00:00'),
  (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

CREATE TABLE types_v2 LIKE types TBLPROPERTIES ('bucketing_version' = '2', 'tenon.compression' = 'zstd');
INSERT INTO types_v2 SELECT * FROM types;

CREATE TABLE parts PARTITIONED BY (b, i, f, d, n, text, day, moment) AS
  SELECT t, b, i, f, d, n, CASE WHEN b THEN 'a/b=c' ELSE text END AS text, day, moment FROM types;

-- Files of two layouts, one of them from before a column was added and another renamed.
CREATE TABLE shop.orders (key BIGINT) PARTITIONED BY (day DATE) CLUSTERED BY (key) SORTED BY (key) INTO 2 BUCKETS;
INSERT INTO shop.orders PARTITION (day = '2024-01-31') SELECT value FROM range(0, 1000);
ALTER TABLE shop.orders RENAME COLUMN key TO id;
ALTER TABLE shop.orders ADD COLUMNS (note STRING);
ALTER TABLE shop.orders CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS;
INSERT INTO shop.orders PARTITION (day = '2024-02-01') SELECT value, concat('order ', value) FROM range(996, 1004);
ALTER TABLE shop.orders ADD PARTITION (day = '2024-02-02');
CREATE VIEW shop.notes AS SELECT id, note FROM shop.orders WHERE note IS NOT NULL;

CREATE TABLE parquet STORED AS PARQUET LOCATION 'warehouse/_files/parquet' AS SELECT * FROM types;

-- Every kind of trash.
CREATE TABLE overwritten (k INT) PARTITIONED BY (p INT);
INSERT INTO overwritten VALUES (1, 1);
INSERT OVERWRITE TABLE overwritten VALUES (2, 1), (3, 2);
INSERT INTO overwritten VALUES (4, 1);

CREATE EXTERNAL TABLE text (k INT, s STRING) PARTITIONED BY (p INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',';
INSERT INTO text VALUES (1, 'old', 1);
INSERT OVERWRITE TABLE text VALUES (2, 'new', 1);

CREATE TABLE shop.dropped AS SELECT 'still here' AS s;
DROP TABLE shop.dropped;
