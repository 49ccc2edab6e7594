//! SQL text, split, planned and run. The engine takes each plan, and indexes change no answer.

use oubliette_channel::{Call, Encoded};
use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::{Result, Settings, SqlState, Value};
use oubliette_sql::TransactionControl::{Begin, Commit, Rollback};
use oubliette_sql::{Control, Planned, Text, control, is_complete, split};

use crate::clinic::{Actor, Clinic, STATEMENTS, TABLES, is_cheap, requests};

/// Runs one input.
pub fn run(input: &[u8]) -> bool {
    let Ok(script) = str::from_utf8(input) else { return false };
    is_complete(script);
    let mut session = Session::default();
    // A library's caller need not split first.
    let whole = split(script).nth(1).map(|_| requests::plan(script.into(), &TABLES));
    assert!(whole.is_none_or(|planned| planned.is_err()), "two statements pass for one");
    split(script).take(6).all(|text| session.run(text).is_ok())
}

/// A statement of each kind, and a few scripts.
pub fn seeds() -> Vec<Vec<u8>> {
    let scripts = [
        "BEGIN ISOLATION LEVEL SERIALIZABLE, READ WRITE; DELETE FROM u; ROLLBACK; SELECT * FROM u",
        "SET select = hash; SET join TO 'merge'; SHOW pad; SELECT id FROM t JOIN u USING (k)",
        "SET pad = 16; SELECT k, count(*) FROM t WHERE id > 1 GROUP BY k; RESET ALL",
        "GRANT SELECT, INSERT ON TABLE t, public.u TO a, \"B\"; REVOKE ALL ON SCHEMA public FROM a",
        "EXPLAIN SELECT * FROM t JOIN u USING (k) WHERE id = 1 -- why\n; COMMIT",
        "UPDATE t SET k = 20, price = 3 WHERE id < 3; SELECT id FROM t WHERE k = 20",
        r"SELECT s ~ '^(a|[b-d]+?){1,2}\.?$', c !~* '(?i)[^[:digit:]é]\s' FROM t",
        "SELECT s SIMILAR TO '(a|b)%[c-e]_#%' ESCAPE '#' FROM t",
        "SELECT to_char(moment, 'FMDay, DD Mon YYYY \"at\" HH12:MI:SS.US AM') FROM t WHERE id = 1",
        "SELECT to_char(price, 'FM999,990.00'), to_char(id, '0G999') FROM t",
        "SELECT to_timestamp(n || ' Feb 2020 13:45', 'DD Mon YYYY HH24:MI') FROM w",
        "SELECT (n || ' days')::interval, (n || '.5e3')::real, (n || '.25')::numeric(9,2) FROM w",
        "SELECT ('2020-1-' || n || ' 10:00:01.5')::timestamp, ('10:0' || n)::time FROM w",
        "SELECT ('00000000-0000-0000-0000-00000000000' || n)::uuid FROM w",
        "SELECT INTERVAL '3' MONTH, 'P1Y2DT3.5S'::interval, INTERVAL '1-2 3 04:05:06 ago'",
        "SELECT moment AT TIME ZONE 'Europe/Berlin' FROM t WHERE id = ANY ('{1,\"4\",NULL}')",
    ];
    split(STATEMENTS).map(Text::as_str).chain(scripts).map(Vec::from).collect()
}

#[derive(Default)]
struct Session {
    settings: Settings,
    /// The store with its indexes, and without. Most inputs never need them.
    stores: Option<[Clinic; 2]>,
    /// Whether the two may by now hold different rows, and both be right.
    diverged: bool,
}

impl Session {
    fn run(&mut self, text: Text) -> Result<()> {
        // Whatever it says, it must not panic.
        let _ = text.check_grammar();
        let request: fn() -> Request = match control(text)? {
            None => return self.execute(text),
            Some(Control::Explain(text)) => {
                let statement = self.plan(text)?.statement;
                let [store, _] = self.stores();
                let request = store.fit(Request::Explain { catalog: 0, statement });
                return store.ask(Actor::Owner, request).map(drop);
            }
            Some(Control::Set(name, value)) => return self.settings.set(&name, value.as_deref()),
            Some(Control::Transaction(Begin(_))) => || Request::Begin { exclusive: false },
            Some(Control::Transaction(Commit)) => || Request::Commit,
            Some(Control::Transaction(Rollback)) => || Request::Rollback,
            Some(_) => return Ok(()),
        };
        self.stores().iter_mut().try_for_each(|store| store.execute(request()).map(drop))
    }

    fn stores(&mut self) -> &mut [Clinic; 2] {
        self.stores.get_or_insert_with(|| [Clinic::open(), Clinic::bare()])
    }

    fn plan(&self, text: Text) -> Result<Planned> {
        let tables = self.stores.as_ref().map_or(&*TABLES, |[store, _]| &store.catalog.tables);
        let mut planned = requests::plan(text, tables)?;
        planned.statement.settings = self.settings;
        planned.statement.pad_rows(&mut planned.parameters, tables);
        Ok(planned)
    }

    fn execute(&mut self, text: Text) -> Result<()> {
        let mut planned = self.plan(text)?;
        if !is_cheap(&request(&planned)) {
            return Ok(());
        }
        let answer = execute(&mut self.stores()[0], &planned);
        if let Err(failure) = &answer {
            assert_ne!(failure.state, SqlState::PROTOCOL_VIOLATION, "{failure}");
        }
        let answer = answer?;
        // Which rows a limit keeps, and how a sum of floats is rounded, depend on the rows' order.
        let words = text.as_str().to_lowercase();
        self.diverged |= ["limit", "offset", "fetch"].iter().any(|word| words.contains(word));
        let has_floats = planned.columns.iter().any(|column| column.ty.is_float());
        let rounds = has_floats && ["sum", "avg"].iter().any(|word| words.contains(word));
        planned.statement.settings = Settings::default();
        // An index may spare a statement the row on which it would fail.
        match execute(&mut self.stores()[1], &planned) {
            Ok(plain) => {
                assert!(self.diverged || rounds || plain == answer, "{answer:?}\n{plain:?}")
            }
            Err(_) => self.diverged = true,
        }
        Ok(())
    }
}

fn request(planned: &Planned) -> Request {
    let (statement, parameters) = (planned.statement.clone(), planned.parameters.clone().into());
    Request::Execute { catalog: 0, statement, parameters }
}

/// The rows of the result as text and sorted, or the count of rows that were changed.
fn execute(store: &mut Clinic, planned: &Planned) -> Result<Vec<String>> {
    let call = Encoded::new(&Call::Request(request(planned)))?.decode();
    let Ok(Call::Request(request)) = call else { panic!("a plan arrives as {call:?}") };
    let (reply, rows) = store.execute(request)?;
    let Reply::Rows { columns, .. } = reply else { return Ok(vec![format!("{reply:?}")]) };
    assert!(columns.iter().map(|it| it.ty).eq(planned.columns.iter().map(|it| it.ty)));
    // Either zero may stand for a group of both.
    let show = |value: &Value| format!("{value}|").replace("-0|", "0|");
    let rows = rows.iter().map(|row| planned.decode_row(row).unwrap());
    let mut rows = Vec::from_iter(rows.map(|row| row.iter().map(show).collect()));
    rows.sort();
    Ok(rows)
}
