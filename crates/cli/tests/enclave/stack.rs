use oubliette_channel::Call;
use oubliette_client_testkit::bare::{Bare, key_of};
use oubliette_client_testkit::desk::Desk;
use oubliette_protocol::limits::MAX_DEPTH;
use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::{Action, Expr, JoinKind, Plan, SortKey, Statement, Type};

use crate::host::{Host, SIMULATED};

#[test]
#[ignore = "needs the enclave's image"]
fn the_deepest_expressions_fit_the_enclaves_stack() {
    let desk = Desk::with_visits(10);
    let host = Host::init(&desk);
    desk.ok(&["import", &host.url, "visits.csv", "--index", "id", SIMULATED]);
    let mut served = host.open(&desk).unwrap();
    let mut local =
        oubliette::Options::new().home(desk.path("home")).open(desk.path("store")).unwrap();
    for (core, level) in [
        ("id", " + 1"),
        ("pulse", " / 1.5"),
        ("id = 1", " IS NOT NULL"),
        ("id", "::NUMERIC(20, 2)::BIGINT"),
    ] {
        let sql = |n| format!("SELECT {core}{} FROM visits ORDER BY id", level.repeat(n));
        let deepest = (1..200).take_while(|n| local.query(sql(*n).as_str(), &[]).is_ok()).last();
        let sql = sql(deepest.unwrap());
        assert!(deepest > Some(45), "{sql}");
        assert_eq!(
            served.query(sql.as_str(), &[]).unwrap(),
            local.query(sql.as_str(), &[]).unwrap()
        );
    }
}

#[test]
#[ignore = "needs the enclave's image"]
fn the_deepest_plans_fit_the_enclaves_stack_and_deeper_ones_are_refused() {
    let desk = Desk::new();
    let host = Host::init(&desk);
    host.csv(&desk, "CREATE TABLE t (b BOOLEAN); INSERT INTO t VALUES (TRUE)");
    let mut client = Bare::connect(&host.url);
    client.sign_in(&key_of(&host.open(&desk).unwrap())).unwrap().reply.unwrap();
    let mut ask = |request| client.call(&Call::Request(request)).expect("it crashed").reply;
    let Ok(Reply::Catalog(catalog)) = ask(Request::Catalog) else { panic!("no catalog") };

    const KEY: SortKey = SortKey { column: 0, descending: false, nulls_first: false };
    fn scan() -> Box<Plan> {
        Box::new(Plan::Scan { table: "t".into(), columns: vec![0] })
    }
    let steps: [fn(Box<Plan>) -> Plan; 9] = [
        |left| {
            let keys = vec![[Expr::Column(0), Expr::Column(0)]];
            Plan::Join { left, right: scan(), keys, kind: JoinKind::Inner }
        },
        |input| Plan::Union(vec![*input]),
        |input| Plan::Member { input, value: Expr::Column(0), set: scan() },
        |value| Plan::Let { input: scan(), parameter: 0, value },
        |input| Plan::Filter { input, condition: Expr::Column(0) },
        |input| Plan::Project { input, columns: vec![Expr::Column(0)] },
        |input| Plan::Aggregate { input, keys: vec![Expr::Column(0)], aggregates: Vec::new() },
        |input| Plan::Sort { input, keys: vec![KEY] },
        |input| Plan::Limit { input, offset: 0, count: Some(1) },
    ];
    for step in steps {
        let mut run = |depth| {
            let plan = (1..depth).fold(*scan(), |input, _| step(Box::new(input)));
            let action = Action::Query { plan };
            let statement =
                Statement { action, parameters: vec![Type::Boolean], settings: Default::default() };
            ask(Request::Execute {
                catalog: catalog.version,
                statement,
                parameters: vec![0; 2].into(),
            })
        };
        assert!(matches!(run(MAX_DEPTH).unwrap(), Reply::Rows { count: 1, .. }));
        assert!(run(MAX_DEPTH + 1).is_err() && run(10 * MAX_DEPTH).is_err());
    }
}
