//! Each value that the proxy reads or writes is PostgreSQL 15's, or is refused.

use pgwire::messages::copy::{CopyData, CopyDone};

use super::client::{Proxy, bind, encode, execute, parse, run, shown};
use super::{converse, with_table};

const ZONED: u32 = 1184;

#[test]
fn an_offset_from_utc_is_read_in_each_of_its_forms() {
    let proxy = Proxy::start();
    let mut alice = proxy.alice();
    let mut echo = |text: &str| alice.batch(&[run("SELECT $1::timestamp", &[(ZONED, text)])]);
    for (zone, utc) in [
        ("+0030", "11:30:00"),
        ("-0030", "12:30:00"),
        ("+030", "11:30:00"),
        ("+0530", "06:30:00"),
        (" +05:30", "06:30:00"),
        ("+05:30:15", "06:29:45"),
        ("+5", "07:00:00"),
        ("-11", "23:00:00"),
        ("Z", "12:00:00"),
        (" utc", "12:00:00"),
        ("", "12:00:00"),
    ] {
        let heard = echo(&format!("2024-03-01 12:00:00{zone}"));
        assert_eq!(heard, format!("2024-03-01 {utc}; SELECT 1; idle"), "{zone}");
    }
    assert_eq!(echo("2024-03-01 -02"), "2024-03-01 02:00:00; SELECT 1; idle");
    for (state, zones) in [
        ("22009", ["+30", "+16:00", "+0560", "+05:60", "+053015"]),
        ("22007", ["++5", "+05:+3", "+01Z", "ZZ", " Mars"]),
    ] {
        for zone in zones {
            let heard = echo(&format!("2024-03-01 12:00:00{zone}"));
            assert_eq!(heard, format!("ERROR {state}; idle"), "{zone}");
        }
    }
}

#[test]
fn a_parameter_becomes_the_text_that_its_type_gives() {
    let proxy = Proxy::start();
    let mut alice = proxy.alice();
    alice.query("CREATE TABLE w (at TIMESTAMP, note VARCHAR(32))");
    let noon = (ZONED, "2024-03-01 12:00:00+02");
    alice.batch(&[run("INSERT INTO w VALUES ($1, $2)", &[noon, noon])]);
    assert_eq!(
        alice.batch(&[run("SELECT * FROM w WHERE $1 IS NULL OR at = $2", &[noon, noon])]),
        "2024-03-01 10:00:00|2024-03-01 10:00:00+00; SELECT 1; idle"
    );
    for (sql, parameter, expected) in [
        ("SELECT $1::text", noon, "2024-03-01 10:00:00+00; SELECT 1; idle"),
        ("SELECT $1 > '2024-03-01 10:00:00'", noon, "f; SELECT 1; idle"),
        ("SELECT $1 = 'a', $1 || 'b'", (1042, "a  "), "t|ab; SELECT 1; idle"),
        ("SELECT concat($1, '|'), length($1)", (1042, "a  "), "a  ||1; SELECT 1; idle"),
        ("SELECT 'a'::char(2) = $1", (25, "a "), "f; SELECT 1; idle"),
        ("SELECT 'a'::char(2) = $1", (1043, "a "), "t; SELECT 1; idle"),
        ("SELECT 'a'::char(2) = ANY($1)", (1009, "{\"a \"}"), "ERROR 0A000; idle"),
        ("SELECT $1", (19, &"n".repeat(64)), "ERROR 22001; idle"),
    ] {
        assert_eq!(alice.batch(&[run(sql, &[parameter])]), expected, "{sql}");
    }
}

#[test]
fn a_setting_is_heeded_or_refused() {
    let proxy = Proxy::start();
    let mut alice = proxy.alice();
    for (name, given, shown) in [
        ("DateStyle", "ISO, dmy", "ISO, DMY"),
        ("DateStyle", "ISO", "ISO, DMY"),
        ("TimeZone", "-7", "<-07>+07"),
        ("TimeZone", "'utc'", "UTC"),
        ("client_encoding", "'sql_ascii'", "SQL_ASCII"),
        ("search_path", "'$user', public", "\"$user\", public"),
        ("application_name", "'café'", "caf??"),
    ] {
        let heard = alice.query(&format!("SET {name} = {given}; SHOW {name}"));
        assert_eq!(heard, format!("SET; [{name}:1043]; {shown}; SHOW; idle"));
    }
    for refused in [
        "extra_float_digits = 0",
        "DateStyle = 'German, ISO'",
        "client_encoding = 'latin1,unicode'",
        "standard_conforming_strings = 'off,true'",
        "IntervalStyle = brief",
    ] {
        assert_eq!(alice.query(&format!("SET {refused}")), "ERROR 0A000; idle", "{refused}");
    }
    let styled = alice.query("SET IntervalStyle = iso_8601; SELECT INTERVAL '1 day'");
    assert_eq!(styled, "SET; ERROR 0A000; idle");
    converse(&mut alice, &[("SET client_min_messages = error; COMMIT", "SET; COMMIT; idle")]);
}

#[test]
fn copy_neither_drops_nor_splits_a_row() {
    let (_proxy, mut alice) = with_table();
    alice.query("CREATE TABLE w (note VARCHAR(8))");
    let mut copy = |options: &str, data: &[u8]| {
        assert_eq!(alice.query(&format!("COPY w FROM STDIN {options}")), "copy in");
        alice.say(&[encode(CopyData::new(data.to_vec().into())), encode(CopyDone::new())])
    };
    let refused: [(&str, &[u8]); 7] = [
        ("", b"a\nb\rc\n"),
        ("CSV", b"a\rb\nc\n"),
        ("", b"a\n\\.\nb\n"),
        ("CSV", b"a\n\\.\nb\n"),
        ("", b"a\\.\nb\n"),
        ("", b"\\.b\n"),
        ("BINARY", b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0\xff\xff\0\x01\0\0\0\x01a"),
    ];
    for (options, data) in refused {
        assert_eq!(copy(options, data), "ERROR 22P04; idle", "{}", data.escape_ascii());
    }
    assert_eq!(copy("CSV", b"a\n\\."), "COPY 2; idle");
    assert_eq!(copy("(NULL 007)", b"007\r\n7\r\n\\.\n"), "COPY 2; idle");
    converse(
        &mut alice,
        &[
            (
                "COPY (SELECT * FROM w ORDER BY 1) TO STDOUT CSV",
                "007\n; \"\\.\"\n; a\n; \n; COPY 4; idle",
            ),
            ("COPY w TO STDOUT (FORMAT csv, FORMAT text)", "ERROR 22023; idle"),
            ("COPY w TO STDOUT (FORMAT header)", "ERROR 22023; idle"),
            ("COPY w TO STDOUT (NULL NULL)", "ERROR 42601; idle"),
        ],
    );
}

#[test]
fn a_binary_value_comes_back_as_it_went() {
    let proxy = Proxy::start();
    let mut alice = proxy.alice();
    alice.query("SET TimeZone = 'Asia/Kolkata'");
    let mut echo = |sql: &str, oid: u32, value: &[u8]| {
        alice.batch(&[parse("", sql, &[oid]), bind("", "", 1, &[value]), execute("", 0)])
    };
    for (oid, value, text) in [
        (ZONED, &[0; 8][..], "2000-01-01 05:30:00+05:30"),
        (1083, b"\0\0\0\0\0\0\0\x01", "00:00:00.000001"),
        (1186, b"\0\0\0\0\0\0\0\x01\xff\xff\xff\xfe\0\0\0\x03", "3 mons -2 days +00:00:00.000001"),
        (2950, b"0123456789abcdef", "30313233-3435-3637-3839-616263646566"),
        (17, b"\0\x01\xff", "\\x0001ff"),
        (114, b"[ ]", "[ ]"),
        (3802, b"\x01[1, 2]", "[1, 2]"),
    ] {
        assert_eq!(echo("SELECT $1", oid, value), format!("{}; SELECT 1; idle", shown(value)));
        let printed = shown(text.as_bytes());
        assert_eq!(echo("SELECT $1::text", oid, value), format!("{printed}; SELECT 1; idle"));
    }
    let array = [1, 1, 23, 2, 1, 4, 7, -1].map(i32::to_be_bytes).concat();
    assert_eq!(echo("SELECT (7 = ANY($1))::text", 0, &array), "true; SELECT 1; idle");
    assert_eq!(echo("SELECT 7 = ANY($1)", 1007, &array[..27]), "ERROR 22P03; idle");
}
