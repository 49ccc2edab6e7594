//! A plain index, and seeded queries that are put both to it and to a store.

use std::collections::{BTreeMap, BTreeSet};

use oubliette::Store;
use oubliette::toolkit::Random;
use oubliette_testkit::TEST;

#[derive(Default)]
pub struct Plain {
    pub documents: BTreeMap<String, (Vec<u8>, BTreeSet<String>)>,
}

pub enum Query {
    Word(String),
    Not(Box<Query>),
    And(Box<Query>, Box<Query>),
    Or(Box<Query>, Box<Query>),
}

pub fn below(random: &mut Random, bound: usize) -> usize {
    random.below(bound as u64).declassify(TEST) as usize
}

impl Plain {
    /// Adds `documents` here and, in one request, to `store`.
    pub fn add(&mut self, store: &mut Store, pad: Option<u32>, documents: Vec<(String, Vec<u8>)>) {
        let mut stored = store.documents().pad(pad).replace();
        let mut addition = stored.begin_addition().unwrap();
        for (name, bytes) in documents {
            addition.add(&name, &*bytes).unwrap();
            let text = String::from_utf8_lossy(&bytes).to_lowercase();
            let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            let words = words.map(String::from).collect();
            self.documents.insert(name, (bytes, words));
        }
        addition.commit().unwrap();
    }

    pub fn remove(&mut self, store: &mut Store, pad: Option<u32>, names: &[String]) {
        store.documents().pad(pad).remove(names).unwrap();
        names.iter().for_each(|name| _ = self.documents.remove(name));
    }

    pub fn some_name(&self, random: &mut Random) -> String {
        self.documents.keys().nth(below(random, self.documents.len())).unwrap().clone()
    }

    /// A word is drawn from a document, so common ones come more often, or is in none.
    pub fn some_query(&self, random: &mut Random, depth: usize) -> Query {
        let part = |random: &mut Random| Box::new(self.some_query(random, depth - 1));
        match if depth == 0 { 0 } else { below(random, 8) } {
            0 | 1 => {
                let words = &self.documents[&self.some_name(random)].1;
                let word = words.iter().nth(below(random, words.len() + 1));
                Query::Word(word.cloned().unwrap_or("nowhere0".into()))
            }
            2 => Query::Not(part(random)),
            3..=5 => Query::And(part(random), part(random)),
            _ => Query::Or(part(random), part(random)),
        }
    }

    pub fn search(&self, query: &Query) -> Vec<String> {
        let matches = self.documents.iter().filter(|(_, (_, words))| query.accepts(words));
        matches.map(|(name, _)| name.clone()).collect()
    }

    /// Puts so many queries to both, and reads as many documents. Counts the queries with results.
    #[track_caller]
    pub fn assert_agrees(&self, store: &mut Store, random: &mut Random, queries: usize) -> usize {
        let mut fruitful = 0;
        for round in 0..queries {
            let query = self.some_query(random, round % 4);
            let (text, expected) = (query.text(0, random), self.search(&query));
            assert_eq!(store.documents().search(&text).unwrap(), expected, "{text}");
            fruitful += usize::from(!expected.is_empty());
            let name = self.some_name(random);
            assert!(store.documents().get(&name).unwrap() == self.documents[&name].0, "{name}");
        }
        fruitful
    }
}

impl Query {
    fn accepts(&self, words: &BTreeSet<String>) -> bool {
        match self {
            Self::Word(word) => words.contains(word),
            Self::Not(inner) => !inner.accepts(words),
            Self::And(a, b) => a.accepts(words) && b.accepts(words),
            Self::Or(a, b) => a.accepts(words) || b.accepts(words),
        }
    }

    /// With only the parentheses that it needs under an operator that binds so `tightly`.
    pub fn text(&self, tightly: u8, random: &mut Random) -> String {
        let (binds, text) = match self {
            Self::Word(word) => (3, word.clone()),
            Self::Not(inner) => (2, format!("NOT {}", inner.text(2, random))),
            Self::And(a, b) => {
                let and = [" AND ", " "][below(random, 2)];
                (1, a.text(1, random) + and + &b.text(1, random))
            }
            Self::Or(a, b) => (0, format!("{} OR {}", a.text(0, random), b.text(0, random))),
        };
        if binds < tightly { format!("({text})") } else { text }
    }
}
