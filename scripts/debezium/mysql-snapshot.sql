DROP DATABASE IF EXISTS shop;
CREATE DATABASE shop;
USE shop;
CREATE TABLE numbers (id int PRIMARY KEY, flag boolean, tiny tinyint, utiny tinyint unsigned, small smallint, usmall smallint unsigned, medium mediumint,
  whole int, uwhole int unsigned, big bigint, ubig bigint unsigned, single float, wide double, exact decimal(12,2), one bit(1), bits bit(10), most bit(64));
CREATE TABLE times (id int PRIMARY KEY, day date, plain datetime, micro datetime(6), zoned timestamp(6) NULL, clock time(6), yr year);
CREATE TABLE texts (id int PRIMARY KEY, padded char(3), words text, bytes varbinary(8), lump blob, doc json, feeling enum('sad', 'glad'), tags set('a', 'b'), place point);
CREATE TABLE kinds (id int PRIMARY KEY, note varchar(10) NOT NULL, amount decimal(6,2) NOT NULL, at datetime NOT NULL);
CREATE TABLE finished (id int PRIMARY KEY);
INSERT INTO kinds VALUES (1, 'snapshot', 1, '2024-01-01'), (2, 'deleted', 2, '2024-01-02'), (3, 'moved', 3, '2024-01-03');
