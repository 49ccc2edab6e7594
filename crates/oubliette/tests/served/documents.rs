//! Documents behind the server, and what the wire shows of them.

use std::io;

use oubliette::{Documents, Permission};
use oubliette_client_testkit::relay::{Relay, contains};

use crate::harness::{Host, Person};

type Request = fn(&mut Documents) -> bool;

#[test]
fn padded_requests_have_the_same_messages_and_all_commit() {
    let (host, owner) = (Host::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut store = owner.options().create(&relay.url).unwrap();
    let long = "nightingale ".repeat(30_000);
    store.documents().add("song", long.as_bytes()).unwrap();
    store.documents().add("note", &b"lark"[..]).unwrap();
    assert!(store.documents().get("song").unwrap() == long.as_bytes());
    assert!(
        relay.take().iter().all(|seen| seen.len() > long.len() && !contains(seen, "nightingale"))
    );

    let requests: [Request; 9] = [
        |documents| documents.search("lark").unwrap() == ["note"],
        |documents| documents.fetch("NOT lark", |_| Ok(io::sink())).unwrap() == ["song"],
        |documents| documents.get("note").unwrap() == b"lark",
        |documents| documents.get("absent").is_err(),
        |documents| documents.add("new", &b"a wren and a robin"[..]).is_ok(),
        |documents| documents.remove(&["new"]).is_ok(),
        |documents| documents.remove(&["new"]).is_err(),
        |documents| documents.remove(&Vec::from_iter((0..129).map(|i| i.to_string()))).is_err(),
        |documents| documents.add("note", &b"a wren and a robin"[..]).is_err(),
    ];
    let mut seen = |pad: Option<u32>| {
        requests.map(|request| {
            let steps = host.disk.steps();
            assert!(request(&mut store.documents().pad(pad)));
            (relay.take().map(|bytes| bytes.len()), host.disk.steps() > steps)
        })
    };
    let (padded, plain) = (seen(Some(128)), seen(None));
    assert!(padded.iter().all(|each| *each == padded[0] && each.1), "{padded:?}");
    assert_eq!([2, 4, 5].map(|i| plain[i]), [3, 8, 6].map(|i| plain[i]), "a refusal does not show");
    assert_ne!(plain[0], plain[4], "the control: without padding, the kind shows");
}

#[test]
fn ranked_searches_of_a_few_words_look_alike_on_the_wire() {
    let (host, owner) = (Host::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut store = owner.options().create(&relay.url).unwrap();
    ["a", "b", "c"].iter().for_each(|name| store.documents().add(name, &b"lark"[..]).unwrap());
    let mut seen = |top, query| {
        relay.take();
        let count = store.documents().top(top).search(query).unwrap().len();
        (count, relay.take().map(|bytes| bytes.len()))
    };
    let (_, wire) = seen(3, "absent");
    assert_eq!([seen(3, "lark"), seen(3, "a OR lark b NOT c")], [(3, wire), (2, wire)]);
    assert_ne!(seen(2, "lark").1, wire, "the control");
}

#[test]
fn grants_look_alike_on_the_wire_and_bind_open_connections() {
    let (host, owner, ada) = (Host::new(), Person::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut store = owner.options().create(&relay.url).unwrap();
    ["ada", "bartholomew"].iter().for_each(|user| store.add_user(user, "a long secret").unwrap());
    ["a", "longer name"].iter().for_each(|name| store.documents().add(name, &b"lark"[..]).unwrap());
    let options = ada.options().user("ada", "a long secret").fingerprint(store.fingerprint());
    let mut ada = options.open(&host.url).unwrap();

    relay.take();
    let mut grant = |user, permission, name| {
        store.documents().grant(user, permission, &[name]).unwrap();
        (ada.documents().search("lark").unwrap().len(), relay.take().map(|bytes| bytes.len()))
    };
    let (visible, wire) = grant("ada", Permission::Read, "a");
    assert_eq!(visible, 1);
    assert_eq!(grant("bartholomew", Permission::Write, "longer name"), (1, wire));
    assert_eq!(grant("ada", Permission::None, "a"), (0, wire));
}

#[test]
fn a_power_cut_during_an_addition_or_its_sweep_leaves_all_of_it_or_none() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.options().create(&host.url).unwrap();
    let mut layout = oubliette::DocumentLayout::default();
    (layout.index_block, layout.document_block) = (32, 64);
    store.documents().configure(layout).unwrap();
    // So many keywords that the index is swept.
    let text = |version: u64| (0..300).map(|i| format!("v{version} w{i} ")).collect::<String>();
    let replace = |store: &mut oubliette::Store, version| {
        let mut bundle = oubliette::Bundle::default();
        ["a", "b"].iter().for_each(|name| bundle.add(name, text(version).as_bytes()).unwrap());
        store.documents().replace().add_bundle(bundle).is_ok()
    };
    assert!(replace(&mut store, 0));
    let (mut kept, mut cuts) = (0, 0);
    for (version, steps) in (1..).zip((0..).map(|i| i * i)) {
        host.disk.crash_after(steps);
        let done = replace(&mut store, version);
        host.disk.power_cut();
        let found = store.documents().fetch_all(&format!("v{kept} OR v{version}")).unwrap();
        if done || found[0].1 != text(kept).as_bytes() {
            kept = version;
        }
        assert!(found == ["a", "b"].map(|name| (name.into(), text(kept).into())), "{steps} steps");
        if done {
            break;
        }
        cuts += 1;
    }
    assert!(cuts > 1, "{cuts}");
}
