CREATE VIEW pg_catalog.pg_tables AS
SELECT nspname AS schemaname, relname AS tablename, pg_get_userbyid(relowner) AS tableowner,
  NULL::name AS tablespace, relhasindex AS hasindexes, relhasrules AS hasrules,
  relhastriggers AS hastriggers, relrowsecurity AS rowsecurity
FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r';

CREATE VIEW pg_catalog.pg_views AS
SELECT nspname AS schemaname, relname AS viewname, pg_get_userbyid(relowner) AS viewowner,
  pg_get_viewdef(c.oid) AS definition
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'v';

CREATE VIEW pg_catalog.pg_indexes AS
SELECT nspname AS schemaname, t.relname AS tablename, i.relname AS indexname,
  NULL::name AS tablespace, pg_get_indexdef(i.oid) AS indexdef
FROM pg_index JOIN pg_class t ON t.oid = indrelid JOIN pg_class i ON i.oid = indexrelid
  JOIN pg_namespace n ON n.oid = t.relnamespace;

CREATE VIEW pg_catalog.pg_user AS
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper
FROM pg_roles WHERE rolcanlogin;

CREATE VIEW information_schema.schemata AS
SELECT current_database() AS catalog_name, nspname AS schema_name,
  pg_get_userbyid(nspowner) AS schema_owner
FROM pg_namespace;

CREATE VIEW information_schema.tables AS
SELECT current_database() AS table_catalog, nspname AS table_schema, relname AS table_name,
  CASE WHEN relpersistence = 't' THEN 'LOCAL TEMPORARY' WHEN relkind = 'v' THEN 'VIEW'
    ELSE 'BASE TABLE' END AS table_type,
  CASE relkind WHEN 'r' THEN 'YES' ELSE 'NO' END AS is_insertable_into, 'NO' AS is_typed
FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'v');

CREATE VIEW information_schema.views AS
SELECT current_database() AS table_catalog, schemaname AS table_schema, viewname AS table_name,
  definition AS view_definition, 'NONE' AS check_option, 'NO' AS is_updatable
FROM pg_views;

CREATE VIEW information_schema.sequences AS
SELECT current_database() AS sequence_catalog, nspname AS sequence_schema, relname AS sequence_name,
  format_type(seqtypid, NULL) AS data_type, seqstart::text AS start_value,
  seqmin::text AS minimum_value, seqmax::text AS maximum_value, seqincrement::text AS increment,
  CASE WHEN seqcycle THEN 'YES' ELSE 'NO' END AS cycle_option
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE NOT EXISTS (SELECT 1 FROM pg_depend WHERE objid = seqrelid AND deptype = 'i');

CREATE VIEW information_schema.columns AS
SELECT current_database() AS table_catalog, nspname AS table_schema, relname AS table_name,
  attname AS column_name, attnum::int AS ordinal_position, adbin::text AS column_default,
  CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END AS is_nullable,
  format_type(atttypid, NULL) AS data_type,
  CASE WHEN typcategory = 'S' THEN size END AS character_maximum_length,
  CASE WHEN typcategory = 'S' THEN coalesce(4 * size, 1073741824) END AS character_octet_length,
  CASE WHEN typname = 'numeric' THEN size >> 16 WHEN typname = 'float4' THEN 24
    WHEN typname = 'float8' THEN 53 WHEN typcategory = 'N' THEN 8 * typlen END AS numeric_precision,
  CASE WHEN typname = 'numeric' THEN 10 WHEN typcategory = 'N' THEN 2 END AS numeric_precision_radix,
  CASE WHEN typname = 'numeric' THEN size & 65535
    WHEN typname IN ('int2', 'int4', 'int8') THEN 0 END AS numeric_scale,
  CASE WHEN typname = 'date' THEN 0
    WHEN typcategory IN ('D', 'T') THEN coalesce(nullif(atttypmod, -1), 6) END AS datetime_precision,
  NULL::name AS collation_name, NULL::name AS domain_name, current_database() AS udt_catalog,
  'pg_catalog'::name AS udt_schema, typname AS udt_name,
  CASE attidentity WHEN '' THEN 'NO' ELSE 'YES' END AS is_identity,
  CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END AS identity_generation,
  'NEVER' AS is_generated, NULL AS generation_expression,
  CASE relkind WHEN 'r' THEN 'YES' ELSE 'NO' END AS is_updatable
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  JOIN (SELECT attrelid, attname, attnum, atttypid, atttypmod, attnotnull, attidentity,
    nullif(atttypmod, -1) - 4 AS size FROM pg_attribute) a ON attrelid = c.oid
  JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum
WHERE relkind IN ('r', 'v');

CREATE VIEW information_schema.table_constraints AS
SELECT current_database() AS constraint_catalog, nspname AS constraint_schema,
  conname AS constraint_name, current_database() AS table_catalog, nspname AS table_schema,
  relname AS table_name,
  CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' WHEN 'f' THEN 'FOREIGN KEY'
    ELSE 'CHECK' END AS constraint_type,
  CASE WHEN condeferrable THEN 'YES' ELSE 'NO' END AS is_deferrable,
  CASE WHEN condeferred THEN 'YES' ELSE 'NO' END AS initially_deferred, 'YES' AS enforced
FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace;

CREATE VIEW information_schema.check_constraints AS
SELECT current_database() AS constraint_catalog, nspname AS constraint_schema,
  conname AS constraint_name, '(' || conbin || ')' AS check_clause
FROM pg_constraint JOIN pg_namespace n ON n.oid = connamespace WHERE contype = 'c';

CREATE VIEW information_schema.key_column_usage AS
SELECT current_database() AS constraint_catalog, nspname AS constraint_schema,
  conname AS constraint_name, current_database() AS table_catalog, nspname AS table_schema,
  relname AS table_name, attname AS column_name, place::int AS ordinal_position,
  array_position(indkey, confkey[place]) + 1 AS position_in_unique_constraint
FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
  JOIN pg_index ON indexrelid = conindid CROSS JOIN unnest(conkey) WITH ORDINALITY k (number, place)
  JOIN pg_attribute ON attrelid = conrelid AND attnum = number;

CREATE VIEW information_schema.constraint_column_usage AS
SELECT current_database() AS table_catalog, n.nspname AS table_schema, relname AS table_name,
  attname AS column_name, current_database() AS constraint_catalog,
  own.nspname AS constraint_schema, conname AS constraint_name
FROM pg_constraint JOIN pg_namespace own ON own.oid = connamespace
  JOIN pg_class c ON c.oid = coalesce(nullif(confrelid, 0), conrelid)
  JOIN pg_namespace n ON n.oid = relnamespace
  JOIN pg_attribute ON attrelid = c.oid AND attnum = ANY (coalesce(confkey, conkey));

CREATE VIEW information_schema.referential_constraints AS
WITH actions (letter, words) AS (
  VALUES ('a', 'NO ACTION'), ('r', 'RESTRICT'), ('c', 'CASCADE'), ('n', 'SET NULL'))
SELECT current_database() AS constraint_catalog, own.nspname AS constraint_schema,
  conname AS constraint_name, current_database() AS unique_constraint_catalog,
  n.nspname AS unique_constraint_schema, relname AS unique_constraint_name, 'NONE' AS match_option,
  u.words AS update_rule, d.words AS delete_rule
FROM pg_constraint JOIN pg_namespace own ON own.oid = connamespace
  JOIN pg_class i ON i.oid = conindid JOIN pg_namespace n ON n.oid = relnamespace
  JOIN actions u ON u.letter = confupdtype JOIN actions d ON d.letter = confdeltype;
