//! A plain index, and seeded queries that are put both to it and to a store.

use std::collections::BTreeMap;

use oubliette::Store;
use oubliette::toolkit::Random;
use oubliette_testkit::TEST;
use oubliette_text::words;

#[derive(Default)]
pub struct Plain {
    pub documents: BTreeMap<String, Document>,
}

pub struct Document {
    pub bytes: Vec<u8>,
    /// Those of its name, an empty one, and those of its text.
    words: Vec<String>,
    /// How often it has each word or alias.
    counts: BTreeMap<String, usize>,
}

pub enum Query {
    Phrase(Vec<String>),
    Not(Box<Query>),
    And(Box<Query>, Box<Query>),
    Or(Box<Query>, Box<Query>),
}

pub fn below(random: &mut Random, bound: usize) -> usize {
    random.below(bound as u64).declassify(TEST) as usize
}

impl Document {
    fn new(name: &str, bytes: Vec<u8>) -> Self {
        let (mut all, mut counts) = (Vec::new(), BTreeMap::<String, _>::new());
        for part in [name, &String::from_utf8_lossy(&bytes)] {
            for word in words(part) {
                word.aliases()
                    .chain([word.text()])
                    .for_each(|it| *counts.entry(it.into()).or_default() += 1);
                all.push(word.text().into());
            }
            all.push(String::new());
        }
        all.pop();
        Self { bytes, words: all, counts }
    }

    fn count(&self, phrase: &[String]) -> usize {
        match phrase {
            [word] => self.counts.get(word).copied().unwrap_or(0),
            _ if !phrase.iter().all(|word| self.counts.contains_key(word)) => 0,
            _ => self.words.windows(phrase.len()).filter(|words| *words == phrase).count(),
        }
    }

    fn length(&self) -> f64 {
        (self.words.len() - 1) as f64
    }
}

impl Plain {
    /// Adds `documents` here and, in one request, to `store`.
    pub fn add(&mut self, store: &mut Store, pad: Option<u32>, documents: Vec<(String, Vec<u8>)>) {
        let mut stored = store.documents().pad(pad).replace();
        let mut addition = stored.begin_addition().unwrap();
        for (name, bytes) in documents {
            addition.add(&name, &*bytes).unwrap();
            self.documents.insert(name.clone(), Document::new(&name, bytes));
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

    /// Words are drawn from a document, so common ones come more often, or are in none. A phrase
    /// may be backwards, or run from a name into its text.
    pub fn some_query(&self, random: &mut Random, depth: usize) -> Query {
        let part = |random: &mut Random| Box::new(self.some_query(random, depth - 1));
        match if depth == 0 { 0 } else { below(random, 8) } {
            0 | 1 => {
                let words = &self.documents[&self.some_name(random)].words;
                let rest = words[below(random, words.len() + 1)..].iter();
                let len = [1, 1, 1, 1, 1, 1, 2, 3][below(random, 8)];
                let mut phrase =
                    Vec::from_iter(rest.filter(|word| !word.is_empty()).take(len).cloned());
                if below(random, 4) == 0 {
                    phrase.reverse();
                }
                Query::Phrase(if phrase.is_empty() { vec!["nowhere0".into()] } else { phrase })
            }
            2 => Query::Not(part(random)),
            3..=5 => Query::And(part(random), part(random)),
            _ => Query::Or(part(random), part(random)),
        }
    }

    pub fn search(&self, query: &Query) -> Vec<String> {
        let matches = self.documents.iter().filter(|(_, document)| query.accepts(document));
        matches.map(|(name, _)| name.clone()).collect()
    }

    /// The BM25 score of each document that matches.
    fn scores(&self, query: &Query) -> BTreeMap<String, f64> {
        let total = self.documents.len() as f64;
        let average = self.documents.values().map(Document::length).sum::<f64>() / total;
        let mut scores =
            BTreeMap::from_iter(self.search(query).into_iter().map(|name| (name, 0.0)));
        for phrase in query.wanted(true) {
            let holders = self.documents.values().filter(|it| it.count(phrase) > 0).count() as f64;
            let weight = ((total - holders + 0.5) / (holders + 0.5)).ln();
            let weight = if weight > 0.0 { weight } else { 1e-6 };
            for (name, score) in &mut scores {
                let document = &self.documents[name];
                let count = document.count(phrase).min(255) as f64;
                *score += weight * count * 2.2
                    / (count + 1.2 * (0.25 + 0.75 * document.length() / average));
            }
        }
        scores
    }

    /// Puts so many queries to both, for all results and for the best ten, and reads as many
    /// documents. Counts the queries with results.
    #[track_caller]
    pub fn assert_agrees(&self, store: &mut Store, random: &mut Random, queries: usize) -> usize {
        let mut fruitful = 0;
        for round in 0..queries {
            let query = self.some_query(random, round % 4);
            let (text, mut scores) = (query.text(0, random), self.scores(&query));
            assert_eq!(
                store.documents().search(&text).unwrap(),
                Vec::from_iter(scores.keys().cloned()),
                "{text}"
            );
            fruitful += usize::from(!scores.is_empty());

            let best = store.documents().top(10).search(&text).unwrap();
            assert_eq!(best.len(), scores.len().min(10), "{text}");
            for name in best {
                // Scores are compared to 28 bits, and ties may come in either order.
                let highest = scores.values().copied().fold(0.0, f64::max);
                assert!(scores.remove(&name).unwrap() >= highest * (1.0 - 1e-8), "{text}: {name}");
            }
            let name = self.some_name(random);
            assert!(store.documents().get(&name).unwrap() == self.documents[&name].bytes, "{name}");
        }
        fruitful
    }
}

impl Query {
    fn accepts(&self, document: &Document) -> bool {
        match self {
            Self::Phrase(phrase) => document.count(phrase) > 0,
            Self::Not(inner) => !inner.accepts(document),
            Self::And(a, b) => a.accepts(document) && b.accepts(document),
            Self::Or(a, b) => a.accepts(document) || b.accepts(document),
        }
    }

    /// The phrases that count towards a score.
    fn wanted(&self, is_wanted: bool) -> Vec<&[String]> {
        match self {
            Self::Phrase(phrase) => Vec::from_iter(is_wanted.then_some(&phrase[..])),
            Self::Not(inner) => inner.wanted(!is_wanted),
            Self::And(a, b) | Self::Or(a, b) => [a.wanted(is_wanted), b.wanted(is_wanted)].concat(),
        }
    }

    /// With only the parentheses that it needs under an operator that binds so `tightly`.
    pub fn text(&self, tightly: u8, random: &mut Random) -> String {
        let (binds, text) = match self {
            Self::Phrase(words) if words.len() == 1 => (3, words[0].clone()),
            Self::Phrase(words) => {
                let (opening, closing) = [('"', '"'), ('“', '”')][below(random, 2)];
                (3, format!("{opening}{}{closing}", words.join(" ")))
            }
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
