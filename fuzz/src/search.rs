//! Queries beside a plain evaluator, and documents that must come back whole and be found.
//!
//! An input is a query, or else a line feed and then a document.

use std::sync::{LazyLock, Mutex};

use oubliette::{DocumentLayout, Store};

/// Document `n` of the shelf has the words of the bits of `n`.
const WORDS: [&str; 3] = ["a", "b", "c"];
const DOCUMENTS: u8 = 1 << WORDS.len();

/// Runs one input.
pub fn run(input: &[u8]) -> bool {
    match input {
        [b'\n', document @ ..] => keep(document),
        query => str::from_utf8(query).is_ok_and(search),
    }
}

/// Queries with each operator, and documents in each encoding.
pub fn seeds() -> Vec<Vec<u8>> {
    let queries = [
        "a",
        "a b OR NOT c",
        "NOT (A OR b-c) AND (x OR NOT NOT a)",
        "Ａ OR café(b)",
        "“a b” \"c\"",
    ];
    let utf16 = "\u{feff}the œuvre".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let text = "Straße, x86-64 e\u{301} 内核 ﬁn Intel™".into();
    let documents: [Vec<u8>; 4] = [text, utf16, b"n\xe9e \x9c".into(), b"\x89PNG\0\0".into()];
    let documents = documents.map(|document| [b"\n", &*document].concat());
    queries.map(Vec::from).into_iter().chain(documents).collect()
}

fn empty_store() -> Store {
    let (mut store, mut layout) = (Store::in_memory().unwrap(), DocumentLayout::default());
    (layout.index_block, layout.document_block) = (32, 128);
    store.documents().configure(layout).unwrap();
    store
}

fn keep(document: &[u8]) -> bool {
    let mut store = empty_store();
    let mut documents = store.documents();
    documents.add("it", document).unwrap();
    // Each word of a text finds it, unless the word is not one that a query may hold.
    let words = str::from_utf8(document).unwrap_or_default().split_whitespace();
    let is_plain = |word: &&str| {
        word.chars().all(char::is_alphanumeric) && !["AND", "OR", "NOT"].contains(word)
    };
    let query = Vec::from_iter(words.filter(is_plain).take(8)).join(" ");
    let found = documents.fetch_all(&query).or_else(|_| documents.fetch_all("a OR NOT a")).unwrap();
    assert!(found == [("it".into(), document.into())], "{query:?} finds {found:?}");
    true
}

fn search(query: &str) -> bool {
    static SHELF: LazyLock<Mutex<Store>> = LazyLock::new(|| {
        let mut store = empty_store();
        for n in 0..DOCUMENTS {
            let words = WORDS.iter().zip(0..).filter(|(_, bit)| n >> bit & 1 == 1);
            let text = Vec::from_iter(words.map(|(word, _)| *word)).join(" ");
            store.documents().add(&n.to_string(), text.as_bytes()).unwrap();
        }
        Mutex::new(store)
    });
    let Ok(found) = SHELF.lock().unwrap().documents().search(query) else { return false };
    // The evaluator knows nothing of Unicode's folding, of phrases or of names.
    if query.is_ascii() && !query.contains(|c: char| matches!(c, '"' | '\'' | '0'..='9')) {
        let expected = (0..DOCUMENTS).filter(|&n| matches(query, n)).map(|n| n.to_string());
        assert_eq!(found, Vec::from_iter(expected), "{query:?}");
    }
    true
}

/// Whether a well-formed query matches a document of the shelf.
fn matches(query: &str, document: u8) -> bool {
    // For each open parenthesis: an earlier alternative holds; this one does so far; a NOT waits.
    let (mut outer, mut group) = (Vec::new(), (false, true, false));
    for token in query.replace('(', " ( ").replace(')', " ) ").split_whitespace() {
        let (any, all, not) = group;
        group = match token {
            "AND" => group,
            "OR" => (any || all, true, false),
            "NOT" => (any, all, !not),
            "(" => {
                outer.push(group);
                (false, true, false)
            }
            ")" => {
                let (outer_any, outer_all, not) = outer.pop().unwrap();
                (outer_any, outer_all && (any || all) != not, false)
            }
            _ => (any, all && has(token, document) != not, false),
        };
    }
    group.0 || group.1
}

fn has(token: &str, document: u8) -> bool {
    let words = token.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut bits = words.map(|word| WORDS.iter().position(|it| it.eq_ignore_ascii_case(word)));
    bits.all(|bit| bit.is_some_and(|bit| document >> bit & 1 == 1))
}
