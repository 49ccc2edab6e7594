//! Each function gives PostgreSQL's value at the edges of its operands, both where the client works
//! it out from literals and where the engine does from columns.

use oubliette_primitives::rand_core::Rng;
use oubliette_testkit::postgres::Postgres;
use oubliette_testkit::random;

use crate::compare::REFUSALS;
use crate::new_store;
use crate::types::compare_with;

/// The letter that stands, after `$`, for a value of a type; the type; and its values.
#[rustfmt::skip]
const OPERANDS: &[(char, &str, &[&str])] = &[
    ('D', "date", &["2020-02-29", "1969-12-31", "2021-01-03", "2024-03-31", "2018-11-04", "0987-06-05", "20000101"]),
    ('M', "timestamp", &[
        "2024-03-31 02:30", "2024-10-27 02:30:00.5", "2020-01-31 23:59:59.999999", "1969-12-31 12:00",
        "2000-01-01", "1999-12-31T23:59:59.5Z", "2345-07-08 09:10:11.125+05", "0100-03-01 00:00:01",
        "2024-11-03 01:30", "2018-11-04 12:00 pm",
    ]),
    ('Z', "timestamptz", &[
        "2024-03-30 02:30", "2024-03-31 02:30", "2024-10-27 00:30:00.25Z", "2024-10-27 01:30+00",
        "2024-10-27 02:30", "1880-01-31 10:00", "2345-03-25 12:00 Asia/Kolkata", "2018-11-03 EST",
        "8765-10-31 00:59:59-00:30", "2024-03-01T00:00:00.000Z",
    ]),
    ('H', "time", &["00:00", "24:00:00", "23:59:59.999999", "4:05:06.5+02", "2020-01-01 12:30"]),
    ('V', "interval", &[
        "0", "1 day", "24 hours", "1 mon", "-1 year 2 mons -3 days 04:05:06.7", "1 days 0.000000 seconds",
        "1.5 weeks ago", "P1Y2M3DT4H5M6.5S", "-1-2 3 4:05", "1.55 years 0.1 month", "-100:00:00.000001",
        "@ 2 decades 1ms", "-1 days +25 h", "-14 mons",
    ]),
    ('U', "uuid", &[
        "00000000-0000-0000-0000-000000000000", "FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF",
        "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}", "a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0aff",
    ]),
    ('Y', "bytea", &["", "\\x00", "\\x0000", "\\x01 02", "\\x0100ff", "a\\000\\\\é", "\\x02", "\\xffff"]),
    ('J', "jsonb", &[
        "1", "1.0", "-0.00", "1e2", "0.5e-3", "null", " [ ] ", "\"\\u00e9\\n\\/\\u0001\\ud834\\udd1e\"",
        "{\"bb\":1, \"a\":{\"x\":[1.50,true]}, \"c\":0, \"bb\":2}", "{\"a\": {\"x\": [1.5, true]}, \"c\": 0, \"bb\": 2}",
    ]),
    ('I', "int", &["0", "1", "2", "-1", "3", "-3", "12", "31", "100"]),
    ('F', "float8", &[
        "0", "-0", "1", "-1", "0.5", "2", "3", "-2.5", "0.1", "1e-7", "123456.789", "1e15", "1e22", "1e23",
        "5e-324", "1.7976931348623157e308", "700", "-745", "0.999999", "Infinity", "-Infinity", "NaN",
    ]),
    ('N', "numeric", &[
        "0", "1", "2", "-2", "10", "0.5", "-1.50", "1.000001", "0.9", "1.1", "1.105", "17", "100", "0.00002",
        "12345.678", "99999999", "123456789012345678.9", "3.000000000000000000001", "-7.25",
    ]),
    ('T', "text", &["", " ", "a", "ab", "aaa", "abcabc", "é", "xé€y€", " a,b,,c ", ",", "€é", "A b"]),
    ('W', "text", &[
        "", "foo bar", "Foo_bar9", "barfoo", "a.b", "12.5", "-3", "é1", "ÉCOLE école", "a\nb", "ab]", "aaab",
        "x{2}", "日本 語", "a\\b", "abab",
    ]),
];

/// The most choices of operands for one form.
const CHOICES: usize = 40;

/// Each of `forms` with seeded choices of operands, as literals and as columns.
fn queries(forms: &[&str]) -> Vec<String> {
    let (mut dice, mut queries) = (random(1), Vec::new());
    for form in forms {
        let mut pieces = form.split('$');
        let start = pieces.next().unwrap();
        let holes = Vec::from_iter(pieces.map(|piece| {
            (OPERANDS.iter().find(|(letter, ..)| piece.starts_with(*letter)).unwrap(), &piece[1..])
        }));
        let count: usize = holes.iter().map(|((.., values), _)| values.len()).product();
        for choice in 0..count.min(CHOICES) {
            let mut choice = if count > CHOICES { dice.next_u32() as usize } else { choice };
            let [mut literal, mut computed, mut row] = [start, start, "1"].map(String::from);
            for (at, ((_, ty, values), rest)) in holes.iter().enumerate() {
                let value = format!("'{}'::{ty}", values[choice % values.len()]);
                choice /= values.len();
                literal += &format!("({value}){rest}");
                computed += &format!("c{at}{rest}");
                row += &format!(", {value} AS c{at}");
            }
            queries.extend([
                format!("SELECT {literal}"),
                format!("SELECT {computed} FROM (SELECT {row}) t"),
            ]);
        }
    }
    queries
}

/// Fails if an answer is not PostgreSQL's in any of `zones`, or if over `refusals` of a hundred are refused.
fn assert_agree(forms: &[&str], zones: &[&str], refusals: usize) {
    let ((_folder, mut store), server, queries) = (new_store(), Postgres::start(), queries(forms));
    for zone in zones {
        store.execute(&format!("SET TIME ZONE '{zone}'"), &[]).unwrap();
        server.run(&format!("ALTER DATABASE postgres SET TimeZone = '{zone}'"));
        let (agreed, failed) = compare_with(&mut store, &server, &queries, &REFUSALS);
        let is_enough = agreed * 2 > queries.len() && failed.len() * 100 <= refusals * agreed;
        assert!(is_enough, "in {zone}, {agreed} agreed, and these failed:\n{}", failed.join("\n"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn times_in_zones_are_those_of_postgresql() {
    #[rustfmt::skip]
    let forms = [
        "$Z", "$Z::text", "$Z::date", "$Z::timestamp", "$Z::time", "$M::timestamptz", "$D::timestamptz",
        "$Z::timestamptz(0)", "$Z + $V", "$Z - $V", "$Z - $Z", "$Z - $D", "$Z < $M", "$M = $Z", "$D >= $Z",
        "$Z > '2024-10-27 02:15'", "$M IN (TIMESTAMPTZ '2024-03-31 02:30', NULL)", "COALESCE($M, $Z)",
        "$Z AT TIME ZONE 'America/New_York'", "$M AT TIME ZONE 'Australia/Lord_Howe'",
        "$D AT TIME ZONE 'CET'", "$M AT TIME ZONE '+05:30'", "$Z AT TIME ZONE INTERVAL '-2:30'",
        "DATE_TRUNC('day', $Z)", "DATE_TRUNC('hour', $Z)", "DATE_TRUNC('month', $D)",
        "DATE_TRUNC('week', $Z, 'Asia/Tokyo')", "EXTRACT(HOUR FROM $Z)", "EXTRACT(EPOCH FROM $Z)",
        "AGE($D, $D)", "AGE($Z, $D)", "$M::text::timestamptz", "CURRENT_DATE - DATE(now())",
        "LOCALTIMESTAMP = CURRENT_TIMESTAMP::timestamp",
    ];
    assert_agree(&forms, &["Europe/Berlin", "America/Sao_Paulo", "-3.5"], 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn times_and_intervals_are_those_of_postgresql() {
    #[rustfmt::skip]
    let forms = [
        "$M", "$H", "$V", "$H::text", "$V::text", "$M::time", "$H::interval", "$V::time", "- $V",
        "$M::timestamp(0)", "$H::time(1)", "$V::interval(0)", "$M + $V", "$V + $D", "$M - $V", "$H + $V",
        "$H - $V", "$V + $V", "$V - $V", "$V * $I", "$N * $V", "$V / $I", "$V * $F", "$V / $N", "$D + $H",
        "$M + $H", "$M - $M", "$M - $D", "$H - $H", "$D + $I", "$V < $V", "$V = '30 days'", "$H >= $H",
        "$H < '12:00'", "$M + '1 day'", "$M - '2020-01-01'", "GREATEST($V, $V)", "AGE($M, $M)",
        "($I || ' days')::interval", "CONCAT($I, ' ', 'HOUR')::interval", "($I * 1.1 || ' year')::interval",
        "($I * 0.37 || 'mons')::interval", "($I * 0.7 || ' s')::interval", "'10:11:12.5'::text::time",
        "MAKE_DATE(2000 + $I, $I, $I)", "MAKE_TIME($I, $I, $N)", "MAKE_TIMESTAMP(2020, 2, $I, $I, 0, 1.5)",
        "MAKE_INTERVAL($I, $I, $I, $I, $I, $I, 1.25)", "MAKE_INTERVAL(days => $I, mins => $I)",
        "$D + INTERVAL '1 MONTH - 1 day'", "CONCAT('2020-', $I, '-', $I)::date", "(20200228 + $I)::text::date",
        "('2020-1-' || $I || ' 10:00')::timestamp", "(SELECT AVG(v) FROM (VALUES ($V), ($V), (NULL), ($V)) t(v))",
        "INTERVAL '3' MONTH", "INTERVAL '1.5' SECOND", "EXTRACT(EPOCH FROM $V)", "EXTRACT(EPOCH FROM $H)",
        "EXTRACT(EPOCH FROM $M)", "EXTRACT(EPOCH FROM $D)", "DATE_PART('day', $M - $M)",
        "EXTRACT(HOUR FROM $H)", "EXTRACT(SECOND FROM $H)", "EXTRACT(ISOYEAR FROM $D)",
    ];
    let mut forms = Vec::from(forms.map(String::from));
    let units = "millennium century decade year quarter month day hour minute second milliseconds microseconds";
    for unit in units.split(' ') {
        forms.extend(["M", "V"].map(|of| format!("EXTRACT({unit} FROM ${of})")));
        forms.push(format!("DATE_TRUNC('{unit}', $M)"));
    }
    assert_agree(&Vec::from_iter(forms.iter().map(|form| &**form)), &["UTC"], 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn bytes_json_and_arrays_are_those_of_postgresql() {
    #[rustfmt::skip]
    let forms = [
        "$U", "$U::text", "$U::text::uuid", "$U < $U", "$U > 'ffffffff-ffff-ffff-ffff-ffffffffffff'",
        "$U <= 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380aff'", "$Y", "$Y::text", "LENGTH($Y)", "$Y < $Y",
        "$Y > '\\x00'", "$Y = '\\x0100ff'", "COALESCE(NULL, $Y, '\\x03')", "$J", "$J::text", "$J::json",
        "$J = $J", "$J = '1.00'", "$J <> '{\"c\":0.0,\"bb\":2,\"a\":{\"x\":[1.5,true]}}'", "' { \"a\":1 }'::json",
        "$I = ANY('{1, 2,\"3\"}')", "$I <> ALL('{1,NULL}'::int[])", "NULLIF($I, 0) = ANY('{}')",
        "$I > ALL(ARRAY[0, 1.5, $I])", "$I = ANY(NULL::int[])", "$T = ANY('{\"\", a , \" \",\\,}'::text[])",
        "$D = ANY(ARRAY['2020-02-29']::date[])", "$V = ANY('{1 day}')", "$N < ANY('{0.5,2}')",
        "(SELECT SUM(x * n) + COUNT(y) FROM UNNEST('{1,2,3}'::int2[]::int[], ARRAY['a']) WITH ORDINALITY u(x, y, n))",
        "(SELECT COUNT(*) FROM UNNEST('{}'::uuid[]))", "(SELECT MAX(u) FROM UNNEST(ARRAY[1.50, 1]) u)",
    ];
    assert_agree(&forms, &["UTC"], 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn mathematics_is_that_of_postgresql() {
    #[rustfmt::skip]
    let forms = [
        "SIGN($F)", "SIGN($N)", "SIGN($I)", "TRUNC($F)", "TRUNC($N)", "TRUNC($I)", "TRUNC($N, $I % 9)",
        "TRUNC($N::numeric(30,4), 2)", "TRUNC($I, -1)", "SQRT($F)", "SQRT($N)", "SQRT($I)", "SQRT($N / 7)",
        "EXP($F)", "EXP($N % 40)", "EXP($I)", "LN($F)", "LN($N)", "LN($I)", "LOG($F)", "LOG($N)", "LOG10($I)",
        "LOG($N, $N)", "LOG(2, $I)", "POWER($F, $F)", "$F ^ $I", "$I ^ $I", "POWER($N % 50, $N % 9)",
        "POWER($N % 1000, $I % 7)", "POWER(0.5, 17)", "POWER(10.0, $I % 20)", "2 ^ 3 ^ 2", "- 2 ^ 2", "- $I ^ 3 ^ 2", "2 ^ - $I",
        "WIDTH_BUCKET($F, -2.5, 3, $I)", "WIDTH_BUCKET($N, $N, $N, $I)", "WIDTH_BUCKET($I, 31, 1, 10)", "PI()",
        "DEGREES($F)", "RADIANS($I)", "DIV($N, $N)", "$F::text", "($F / 7)::text", "$F::real::text",
        "($N * 3355443)::real::text", "$F::text::float8", "$N::text::real", "$W::float8", "$F || ' mg'",
    ];
    assert_agree(&forms, &["UTC"], 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn functions_of_text_are_those_of_postgresql() {
    #[rustfmt::skip]
    let forms = [
        "LEFT($T, $I)", "RIGHT($T, $I)", "REPLACE($T, $T, $T)", "REPLACE($T, 'a', $T)", "POSITION($T IN $T)",
        "STRPOS($T, '€')", "STARTS_WITH($T, $T)", "SPLIT_PART($T, $T, $I)", "SPLIT_PART($T, ',', $I)",
        "LPAD($T, $I)", "RPAD($T, $I, 'é-')", "LPAD($I::text, 3, '0')", "LPAD($T, 5, '')", "RPAD($T, 300, NULL)",
        "CONCAT_WS($T, $I, NULL, $T, $I > 0)", "CONCAT_WS(NULL, $T)", "TRIM(BOTH 'a€' FROM $T)",
        "TRIM(LEADING $T FROM $T)", "RTRIM($T, $T)", "BTRIM($T, ', ')", "$T::varchar(2)", "$T::char(2)",
        "$N::varchar(3)", "($I, NULLIF($I, 0)) < ($I, 1)", "(NULLIF($I, 0), $T, $I) >= (1, 'ab', 2)",
        "ROW($I, NULLIF($I, 0)) <> (1, 1)", "($I, $I) IN ((1, 2), (0, NULL))",
        "($I, NULLIF($I, 0)) IS DISTINCT FROM (1, NULL)",
    ];
    assert_agree(&forms, &["UTC"], 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn patterns_match_as_in_postgresql() {
    #[rustfmt::skip]
    let patterns = [
        "", "^", "^%", "foo", "^foo|b%", "^(a|b)*%", "a{2,3}b", "(ab){2}", "x{2}", "x{,", "a.b", "a\\.b", "[]a]%", "[^a-z]",
        "^[-+]?[0-9]+(\\.[0-9]*)?%", "\\d\\D", "^\\w+%", "\\W", "\\s", "[[:upper:]][[:alpha:]]", "[^[:alnum:]_]",
        "\\yfoo\\y", "\\mbar", "foo\\M", "o\\Yb", "(^| )é", "é(%|1)", "a\\nb", "a\\\\b", "[\\d.]{3}", "(a*)*b+?%",
        "(?:a|)b", "%^", "[a&&b]", "[à-ÿ]C", "(?i)FOO", "本", "a**", "(", "[b-a]", "\\A\\Z",
    ];
    let similar =
        ["%", "_1", "%(foo|b)", "a+b?", "[a-f]%", "a.b", "%#_%", "(ab){2}", "[^%]{3}", "a\\b"];
    let (_folder, mut store) = new_store();
    let mut queries = Vec::new();
    let tests = patterns
        .iter()
        .flat_map(|it| ["~", "!~*"].map(|how| format!("{how} '{}'", it.replace('%', "$"))));
    let texts = OPERANDS.iter().find(|(letter, ..)| *letter == 'W').unwrap().2.join("'), ('");
    for test in tests.chain(similar.map(|it| format!("SIMILAR TO '{it}' ESCAPE '#'"))) {
        queries.push(format!("SELECT LENGTH(w), w {test} FROM (VALUES ('{texts}')) t(w)"));
    }
    assert_eq!(
        compare_with(&mut store, &Postgres::start(), &queries, &REFUSALS),
        (queries.len() - 6, Vec::new())
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn templates_are_those_of_postgresql() {
    #[rustfmt::skip]
    let forms = [
        "TO_CHAR($D, 'YYYYMMDD')", "TO_CHAR($M, 'yyyy-mm-dd\"T\"HH24:MI:SS.US')", "TO_CHAR($Z, 'HH12:MI am, HH PM MS')",
        "TO_CHAR($M, 'Day, FMDD Month YY; DY Mon mon FMDay FMMONTH')", "TO_CHAR($D, 'IYYY-IW-ID D DDD WW W Q CC J')",
        "TO_CHAR($M, 'FMYYYY FMMM FMHH24 FMMI FMMS SSSS \"a year of days é\"')", "TO_CHAR($D, '')",
        "TO_CHAR($I, '0000') || ';'", "TO_CHAR($I, '99') || ';'", "TO_CHAR($I, 'FM00') || ';'", "TO_CHAR($N, '999,990.99') || ';'",
        "TO_CHAR($N, '9.9') || ';'", "TO_CHAR($N, 'FM99G999D099') || ';'", "TO_CHAR($N, 'FM9.99') || ';'", "TO_CHAR($N, '9099') || ';'",
        "TO_DATE($D::text, 'YYYY-MM-DD')", "TO_DATE(TO_CHAR($D, 'YYYYMMDD'), 'yyyymmdd')",
        "TO_DATE(TO_CHAR(1990 + $I, '0000') || '-' || TO_CHAR(ABS($I) + 1, '00') || '-' || TO_CHAR(28, '00'), 'YYYY-MM-DD')",
        "TO_DATE(TO_CHAR($D, 'FMDD Mon YY'), 'DD Mon YY')", "TO_DATE(TO_CHAR($D, 'Month DD, YYYY'), 'Month DD, YYYY')",
        "TO_DATE($M::text, 'YYYY-MM-DD')", "TO_DATE($D::text, 'YYYY-MM')", "TO_CHAR($I, '0000FM')",
        "TO_TIMESTAMP($M::text, 'YYYY-MM-DD HH24:MI:SS')", "TO_CHAR(DATE_PART('year', $D), '0000')",
        "TO_DATE(CONCAT(1990 + $I), 'YYYY')", "TO_DATE('2/30/2020', 'MM/DD/YYYY')",
        "TO_TIMESTAMP($M::text, 'YYYY-MM-DD HH24:MI:SS.US')", "TO_TIMESTAMP($I * 1234567.25)",
        "TO_TIMESTAMP(TO_CHAR($M, 'YYYY/MM/DD\"T\"HH:MI PM'), 'YYYY-MM-DD\"T\"HH12:MI AM')",
    ];
    assert_agree(&forms, &["Europe/Berlin"], 0);
}
