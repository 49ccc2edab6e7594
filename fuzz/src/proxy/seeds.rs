//! Clients that the proxy has no fault to find with.

use super::client::{PASSWORD, STARTUP, bind, framed, message, parse, query};
use super::{BREAK, COPY, RAW, SESSION, STRANGER, TYPES, VALUE};

const TABLE: &str =
    "CREATE TABLE t (id SERIAL PRIMARY KEY, s VARCHAR(8) DEFAULT 'x' CHECK (s > ''))";
const ROWS: &str = "INSERT INTO t (s) VALUES ('a'), ('b'), (NULL) RETURNING id";

/// Each runs after [`TABLE`], one line to a message.
const SCRIPTS: [&str; 14] = [
    "SET DateStyle = 'ISO, DMY'; SET TIME ZONE -7; SET application_name TO 'é'; SHOW TimeZone
     SET client_encoding = 'utf-8'; SET search_path = public, pg_catalog; RESET ALL
     DISCARD ALL",
    "BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL jit = on; SAVEPOINT a; INSERT INTO t VALUES (1)
     ROLLBACK TO a; LOCK TABLE t IN ACCESS SHARE MODE; COMMIT",
    "INSERT INTO t VALUES (1), (2), (3); DECLARE c NO SCROLL CURSOR WITH HOLD FOR SELECT * FROM t
     FETCH 1 FROM c; MOVE ABSOLUTE 2 IN c; FETCH ALL c; CLOSE c",
    "PREPARE p (int, text) AS INSERT INTO t VALUES ($1, $2); EXECUTE p (1, 'a'); DEALLOCATE ALL
     ALTER TABLE t OWNER TO CURRENT_USER; UNLISTEN *",
    "COPY (SELECT relname FROM pg_class) TO STDOUT (FORMAT csv, HEADER)",
    "SELECT a.attname, format_type(a.atttypid, a.atttypmod), pg_get_expr(d.adbin, d.adrelid) \
     FROM pg_catalog.pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid \
     AND d.adnum = a.attnum WHERE a.attrelid = 'public.\"t\"'::regclass AND attnum > 0 ORDER BY 1",
    "SELECT relname, count(c.oid), string_agg(contype, '' ORDER BY contype DESC) \
     FROM pg_constraint c RIGHT JOIN pg_class r ON conrelid = r.oid GROUP BY 1 LIMIT 2 OFFSET 1",
    "SELECT indkey[0], indkey::int2[], pg_get_indexdef(indexrelid, 1, true), \
     ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = i.indrelid) \
     FROM pg_index i WHERE EXISTS (SELECT FROM pg_class WHERE oid = indrelid) AND 1 = ANY (indkey)",
    "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i % 3 + 1 FROM n) \
     SELECT array_agg(i ORDER BY i DESC), current_user FROM n, pg_database",
    "SELECT DISTINCT CASE WHEN typname ~ '^(int|bool)[0-9]?$' THEN substr(typname, 2, 3) END, \
     format('%I %L', typname, oid), typname ILIKE 'a\\_%', coalesce(nullif(typlen, -1), 8) >> 1 \
     FROM pg_type WHERE oid IN (16, 23) AND oid::regtype <> 'character varying(3)[]'::regtype",
    "SELECT x, n, array_to_string(string_to_array('a,b', ','), left('xyz', -1)), version() \
     FROM unnest('{1,\"2\",NULL}'::int[]) WITH ORDINALITY AS u (x, n)",
    "SELECT set_config('TimeZone', 'UTC', true), current_setting('jit'), to_regclass('t'), \
     json_build_object('a', 1), current_schemas(true), pg_get_serial_sequence('t', 'id')",
    "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 't'",
    "CREATE VIEW v AS SELECT id + 1 AS n FROM t WHERE s LIKE 'a%'; SELECT pg_get_viewdef('v')",
];

/// Each type's OID, and a value in text and in binary.
const VALUES: [(u32, &str, &[u8]); 25] = [
    (16, " yes", b"\x01"),
    (21, "-32768", b"\x7f\xff"),
    (23, "+7", b"\0\0\0\x07"),
    (20, "9223372036854775807", b"\x80\0\0\0\0\0\0\0"),
    (1700, "-12.50e-1", b"\0\x02\0\0\x40\0\0\x02\0\x0c\x13\x88"),
    (700, "-Infinity", b"\x3f\xc0\0\0"),
    (701, "1.5e-300", b"\x3f\xf8\0\0\0\0\0\x01"),
    (1082, "2020-02-29", b"\0\0\x01\0"),
    (1114, "9999-12-31T23:59:59.25", b"\0\0\0\x01\0\0\0\x01"),
    (1184, "2020-02-29 13:45:30 +05:30", b"\xff\xff\0\0\0\0\0\0"),
    (1083, "24:00", b"\0\0\0\x01\0\0\0\x01"),
    (1186, "1.5 years -2 days 03:04:05.6 ago", b"\0\0\0\0\0\0\0\x01\xff\xff\xff\xfd\0\0\0\x03"),
    (1186, "P1Y2M3DT4H5M6.5S", &[0; 16]),
    (2950, "{30313233-3435-3637-3839-616263646566}", b"0123456789abcdef"),
    (17, "a\\\\\\001", b"\0\x01\xff"),
    (114, "[1e3, \"\\ud83d\\ude00\" ]", b"{}"),
    (3802, "{\"b\": [1.50, null], \"a\": {\"\\u00e9\\n\": true}}", b"\x01[-1e2]"),
    (25, "é", b"a"),
    (1042, "a  ", b" "),
    (
        1007,
        "{1, \"2\",NULL}",
        b"\0\0\0\x01\0\0\0\x01\0\0\0\x17\0\0\0\x02\0\0\0\x01\0\0\0\x04\0\0\0\x07\xff\xff\xff\xff",
    ),
    (1009, "{a,\"b\\\"\"}", b"\0\0\0\x01\0\0\0\0\0\0\0\x19\0\0\0\x01\0\0\0\x01\0\0\0\x01a"),
    (1231, "{1.5}", b"\0\0\0\0\0\0\0\0\0\0\x06\xa4"),
    (1028, "{16}", b"\0\0\0\x01\0\0\0\0\0\0\0\x1a\0\0\0\x01\0\0\0\x01\0\0\0\x04\0\0\0\x10"),
    (26, "16", b"\0\0\0\x10"),
    (18, "r", b"r"),
];

/// Each way to start, each message, each type in each format, and each format of `COPY`.
pub fn seeds() -> Vec<Vec<u8>> {
    let password = format!("{PASSWORD}\0");
    let encrypt = [b"\x04\xd2\x16\x2f", b"\x04\xd2\x16\x30"].map(|request| framed(request));
    let raw = [encrypt.concat(), framed(STARTUP), message(b'p', password.as_bytes()), query("")];
    let startup = b"\0\x03\0\x02user\0a\0database\0b\0_pq_.c\0d\0DateStyle\0ISO\0\
        options\0-c jit=on --application-name=a\\ b\0\0";
    let mut seeds = vec![
        [vec![RAW], raw.concat()].concat(),
        input(STRANGER, [&startup[..], format!("p{password}").as_bytes(), b"X"]),
    ];
    seeds.extend(sessions().iter().map(|messages| {
        let bare = messages.iter().map(|message| [&message[..1], &message[5..]].concat());
        input(SESSION, Vec::from_iter(bare).iter().map(Vec::as_slice))
    }));
    for (oid, text, binary) in VALUES {
        let ty = TYPES.iter().position(|known| *known == oid).unwrap() as u8;
        seeds.extend(
            (0..)
                .zip([text.as_bytes(), binary])
                .map(|(format, value)| [&[VALUE, ty, format], value].concat()),
        );
    }
    seeds.extend(copies());
    seeds
}

fn input<'a>(kind: u8, pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    [vec![kind], Vec::from_iter(pieces).join(&BREAK)].concat()
}

fn sessions() -> Vec<Vec<Vec<u8>>> {
    let execute = |most: u8| message(b'E', &[0, 0, 0, 0, most]);
    let mut sessions = vec![
        vec![
            query(ROWS),
            parse("SELECT * FROM t WHERE id > $1 OR s = $2", &[23]),
            message(b'D', b"S\0"),
            bind(0, &[b"0", b"a"], 1),
            message(b'D', b"P\0"),
            execute(1),
            message(b'H', &[]),
            execute(0),
            message(b'C', b"P\0"),
        ],
        vec![
            message(b'P', b"s\0UPDATE t SET s = $1 RETURNING *\0\0\0"),
            message(b'B', b"p\0s\0\0\0\0\x01\xff\xff\xff\xff\0\x02\0\0\0\x01"),
            message(b'E', b"p\0\0\0\0\0"),
            message(b'S', &[]),
            message(b'C', b"Ss\0"),
        ],
        vec![
            parse("SELECT typname, ARRAY[typlen], typbyval FROM pg_type WHERE oid = $1", &[]),
            bind(1, &[b"\0\0\0\x17"], 1),
            execute(0),
        ],
        vec![
            parse("COPY t (s) FROM STDIN", &[]),
            bind(0, &[], 0),
            execute(0),
            message(b'd', b"a\n"),
            message(b'c', &[]),
            message(b'f', b"too late\0"),
        ],
    ];
    sessions.extend(SCRIPTS.map(|script| script.lines().map(query).collect()));
    sessions.iter_mut().for_each(|messages| messages.insert(0, query(TABLE)));
    sessions
}

fn copies() -> [Vec<u8>; 4] {
    let text = b"a\\tb\\x41\\101\t1.50\tt\t7\t1e3\t2020-02-29\t2020-01-01 10:00+02\t1 day\t\\\\x00\t{}\t\\N\n";
    let csv = b"\"a,\"\"\r\n\",-0.5,f,,NaN,2020-1-1,2020-01-01,P1D,\\x,\"[1, 2]\",\"\"\r\n";
    let field = |oid: u32| {
        let value = VALUES.iter().find(|value| value.0 == oid).unwrap().2;
        [&(value.len() as u32).to_be_bytes(), value].concat()
    };
    let fields = [25, 1700, 16, 21, 700, 1082, 1184, 1186, 17, 3802].map(field).concat();
    let header = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\x01x\0\x0b";
    let options = b"(FORMAT csv, DELIMITER '|', NULL '-', QUOTE '''', ESCAPE '!', ENCODING 'utf8')";
    [
        input(COPY, [&b""[..], &text[..3], &text[3..], b"\\.\n"]),
        input(COPY, [&b"CSV HEADER"[..], b"names\r\n", csv]),
        input(COPY, [&options[..], b"'a!'!!'|-|-|-|-|-|-|-|-|-|b"]),
        input(COPY, [&b"BINARY"[..], header, &fields, &[0xff; 6]]),
    ]
}
