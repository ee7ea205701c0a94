DROP SCHEMA public CASCADE;
CREATE SCHEMA public;
CREATE EXTENSION hstore;
CREATE EXTENSION ltree;
CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN price AS numeric(8,3);
CREATE TABLE numbers (id int PRIMARY KEY, flag boolean, small smallint, whole integer, big bigint, object oid, single real, wide double precision,
  fixed numeric(12,2), round numeric(12,0), huge numeric(38,10), free numeric, cash money, cost price, one bit(1), bits bit(10), varying varbit(70));
CREATE TABLE times (id int PRIMARY KEY, day date, milli timestamp(3), micro timestamp(6), zoned timestamptz,
  clock_milli time(3), clock_micro time(6), clock_zoned timetz, span interval);
CREATE TABLE texts (id int PRIMARY KEY, fixed char(3), words text, loose citext, bytes bytea, plain json, doc jsonb, markup xml, name uuid, feeling mood,
  host inet, net cidr, mac macaddr, path ltree, pairs hstore, place point, ints int4range, during tsrange);
CREATE TABLE arrays (id int PRIMARY KEY, flags boolean[], wholes integer[], bigs bigint[], wides double precision[], fixeds numeric(12,2)[], frees numeric[],
  words text[], names uuid[], docs jsonb[], feelings mood[], days date[], micros timestamp[], zoneds timestamptz[], clocks time[], blobs bytea[]);
CREATE TABLE large (id int PRIMARY KEY, n int, words text, bytes bytea, doc jsonb, pairs hstore, list text[], wholes integer[], bigs bigint[], names uuid[],
  blobs bytea[], days date[], wides double precision[]);
DO $$ DECLARE c text; BEGIN FOREACH c IN ARRAY '{words,bytes,doc,pairs,list,wholes,bigs,names,blobs,days,wides}'::text[] LOOP
  EXECUTE format('ALTER TABLE large ALTER %I SET STORAGE EXTERNAL', c); END LOOP; END $$;
CREATE TABLE kinds (id int PRIMARY KEY, note text NOT NULL, amount numeric(6,2) NOT NULL, at timestamp NOT NULL);
CREATE TABLE whole_rows (id int, note text);
ALTER TABLE whole_rows REPLICA IDENTITY FULL;
CREATE TABLE emptied (id int PRIMARY KEY);
CREATE TABLE finished (id int PRIMARY KEY);
INSERT INTO kinds VALUES (1, 'snapshot', 1, '2024-01-01'), (2, 'deleted', 2, '2024-01-02'), (3, 'moved', 3, '2024-01-03');
