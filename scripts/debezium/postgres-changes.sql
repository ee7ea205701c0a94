INSERT INTO numbers VALUES
  (1, true, 1, 2, 3, 4, 1.5, 2.5, 1500, 1500, 12345678, 1500, 12.34, 1.234, B'1', B'1000000001', B'101'),
  (2, false, -32768, -2147483648, -9223372036854775808, 0, '-3.4028235e38', '-1.7976931348623157e308', -9999999999.99, -999999999999,
    -9999999999999999999999999999.9999999999, -0.000000000000000001, -92233720368547758.08, -99999.999, B'0', B'0000000000', B'0'),
  (3, true, 32767, 2147483647, 9223372036854775807, 4294967295, '1e-45', '5e-324', 9999999999.99, 999999999999,
    9999999999999999999999999999.9999999999, 99999999999999999999, 92233720368547758.07, 99999.999, B'1', B'1111111111', repeat('1', 70)::varbit);
INSERT INTO numbers (id, single, wide, fixed, free) VALUES (4, 'NaN', 'Infinity', 0, 0), (5, '-Infinity', 'NaN', NULL, NULL);
INSERT INTO times VALUES
  (1, '2024-02-29', '2024-02-29 12:34:56.789', '2024-02-29 12:34:56.789012', '2024-02-29 12:34:56.789012+02', '12:34:56.789', '12:34:56.789012', '12:34:56.789012+02', '3 days 04:05:06.789'),
  (2, '0001-01-01', '0001-01-01', '0001-01-01', '0001-01-01Z', '00:00', '00:00', '00:00Z', '-3 days -04:05:06.789'),
  (3, '9999-12-31', '9999-12-31 23:59:59.999', '9999-12-31 23:59:59.999999', '9999-12-31 23:59:59.999999Z', '24:00', '24:00', '23:59:59.999999Z', '1 year 2 months'),
  (4, '1969-12-31', '1969-12-31 23:59:59.999', '1970-01-01 00:00:01.000001', '1969-12-31 23:59:59.999999Z', NULL, NULL, NULL, '0');
INSERT INTO times (id, day, milli, micro, zoned) VALUES (5, '0044-03-15 BC', '0044-03-15 BC', '0044-03-15 BC', '0044-03-15Z BC'),
  (6, '20000-01-01', '20000-01-01', '20000-01-01', '20000-01-01Z'), (7, 'infinity', 'infinity', 'infinity', 'infinity'), (8, '-infinity', '-infinity', '-infinity', '-infinity');
INSERT INTO texts VALUES (1, 'a', E'é"\\\n😀', 'MiXed', '\xdeadbeef', '{"a": [1, 2]}', '{"a": [1, 2]}', '<a>b</a>', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'glad',
  '192.0.2.1', '192.0.2.0/24', '08:00:2b:01:02:03', 'a.b', 'k=>v,none=>NULL', '(1.5,-2)', '[1,5)', '[2024-01-01,2024-01-02)');
INSERT INTO texts (id, words, bytes, pairs) VALUES (2, '', '', '');
INSERT INTO arrays VALUES (1, '{t,f,NULL}', '{1,-2,NULL}', '{9223372036854775807}', '{1.5,NaN}', '{1500,-0.01,NULL}', '{1500,0.125}', '{a,"",NULL}',
  '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}', ARRAY['{"a": 1}'::jsonb], '{sad,glad}', '{2024-02-29,1969-12-31}', '{2024-02-29 12:34:56.789012}',
  '{2024-02-29 12:34:56.789012+02}', '{12:34:56.789012}', NULL);
INSERT INTO arrays (id, wholes, fixeds, days) VALUES (2, '{}', '{}', '{}');
INSERT INTO large SELECT 1, 1, repeat('w', 3000), repeat('b', 3000)::bytea, to_jsonb(repeat('d', 3000)), hstore('k', repeat('v', 3000)), array_fill('x'::text, '{1000}'),
  array_fill(7, '{1000}'), array_fill(7::bigint, '{1000}'), array_fill('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid, '{1000}'), NULL,
  array_fill('2024-02-29'::date, '{1000}'), array_fill(1.5::float8, '{1000}');
UPDATE large SET n = 2;
UPDATE large SET id = 2, n = 3;
INSERT INTO kinds VALUES (4, 'created', 4, '2024-01-04');
UPDATE kinds SET note = 'updated' WHERE id = 1;
DELETE FROM kinds WHERE id = 2;
UPDATE kinds SET id = 5 WHERE id = 3;
INSERT INTO whole_rows VALUES (1, 'twice'), (1, 'twice'), (2, 'old'), (3, 'deleted');
UPDATE whole_rows SET note = 'new' WHERE id = 2;
DELETE FROM whole_rows WHERE id = 3;
SELECT pg_logical_emit_message(true, 'prefix', 'content');
INSERT INTO emptied VALUES (1);
TRUNCATE emptied;
INSERT INTO finished VALUES (1);
