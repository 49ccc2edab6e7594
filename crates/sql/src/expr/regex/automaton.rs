//! Glushkov's automaton, which has a state for each character of the pattern.
//!
//! The text stands between a mark of its start and one of its end, and each state takes characters
//! of one [`Kind`]. So whether `^`, `$` or a word boundary holds between two states is known here.

use std::collections::{BTreeMap, BTreeSet};

use oubliette_protocol::{Failure, REGEX_STATES, Result, SqlState, regex_bytes};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

use super::dialect::WORD;
use super::invalid;

/// The numbers of entries that an alphabet travels with.
const ALPHABETS: [usize; 4] = [32, 128, 2048, 4096];
const MAX_STATES: usize = REGEX_STATES[REGEX_STATES.len() - 1];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Edge,
    Word,
    Other,
}

const KINDS: [Kind; 3] = [Kind::Edge, Kind::Word, Kind::Other];

/// A bit for each pair of kinds between which some constraints hold.
type Between = u16;
const ANYWHERE: Between = Between::MAX;

fn pair(before: Kind, after: Kind) -> Between {
    1 << (3 * before as u8 + after as u8)
}

fn between(look: Look) -> Between {
    let holds = |(before, after): &(Kind, Kind)| match (
        look,
        *before == Kind::Word,
        *after == Kind::Word,
    ) {
        (Look::Start, ..) => *before == Kind::Edge,
        (Look::End, ..) => *after == Kind::Edge,
        (Look::WordUnicode, a, b) => a != b,
        (Look::WordStartUnicode, a, b) => !a && b,
        (Look::WordEndUnicode, a, b) => a && !b,
        (_, a, b) => a == b,
    };
    let pairs = KINDS.into_iter().flat_map(|before| KINDS.map(|after| (before, after)));
    pairs.filter(holds).fold(0, |all, (before, after)| all | pair(before, after))
}

/// A part of the pattern: where it matches no text, and the states with which it starts and ends,
/// each with the constraints outside it.
#[derive(Default)]
struct Fragment {
    empty: Between,
    first: Vec<(usize, Between)>,
    last: Vec<(usize, Between)>,
}

impl Fragment {
    fn empty(empty: Between) -> Self {
        Self { empty, ..Self::default() }
    }

    fn or(self, other: Self) -> Self {
        let (first, last) = ([self.first, other.first].concat(), [self.last, other.last].concat());
        Self { empty: self.empty | other.empty, first, last }
    }
}

struct State {
    kind: Kind,
    takes: ClassUnicode,
    follow: BTreeSet<usize>,
}

struct Builder {
    states: Vec<State>,
    /// The characters of words, if the pattern asks where words are.
    word: ClassUnicode,
    /// The parts built so far, which repetitions of nothing could make many.
    parts: usize,
}

impl Builder {
    fn state(&mut self, kind: Kind, takes: ClassUnicode) -> Fragment {
        self.states.push(State { kind, takes, follow: BTreeSet::new() });
        let only = vec![(self.states.len() - 1, ANYWHERE)];
        Fragment { empty: 0, first: only.clone(), last: only }
    }

    fn class(&mut self, class: &ClassUnicode) -> Fragment {
        let [mut word, mut other] = [class.clone(), class.clone()];
        word.intersect(&self.word);
        other.difference(&self.word);
        let kinds = [(Kind::Word, word), (Kind::Other, other)]
            .into_iter()
            .filter(|(_, it)| !it.ranges().is_empty());
        kinds.fold(Fragment::default(), |all, (kind, takes)| all.or(self.state(kind, takes)))
    }

    fn link(&mut self, from: &Fragment, to: &Fragment) {
        for &(before, leaving) in &from.last {
            for &(after, entering) in &to.first {
                if leaving & entering & pair(self.states[before].kind, self.states[after].kind) != 0
                {
                    self.states[before].follow.insert(after);
                }
            }
        }
    }

    fn then(&mut self, a: Fragment, b: Fragment) -> Fragment {
        self.link(&a, &b);
        let with = |own: Vec<_>, others: Vec<(usize, Between)>, empty: Between| {
            let others = others.into_iter().map(|(state, needs)| (state, needs & empty));
            own.into_iter().chain(others.filter(|(_, needs)| *needs != 0)).collect()
        };
        let (first, last) = (with(a.first, b.first, a.empty), with(b.last, a.last, b.empty));
        Fragment { empty: a.empty & b.empty, first, last }
    }

    fn build(&mut self, hir: &Hir) -> Result<Fragment> {
        self.parts += 1;
        if self.states.len() > MAX_STATES || self.parts > 16 * MAX_STATES {
            return Err(too_large());
        }
        let mut all = Fragment::empty(ANYWHERE);
        match hir.kind() {
            HirKind::Empty => {}
            HirKind::Look(look) => all.empty = between(*look),
            HirKind::Capture(group) => return self.build(&group.sub),
            HirKind::Class(class) => return Ok(self.class(&characters(class)?)),
            HirKind::Literal(bytes) => {
                for sign in String::from_utf8_lossy(&bytes.0).chars().take(MAX_STATES) {
                    let next = self.class(&ClassUnicode::new([ClassUnicodeRange::new(sign, sign)]));
                    all = self.then(all, next);
                }
            }
            HirKind::Concat(parts) => {
                for part in parts {
                    let next = self.build(part)?;
                    all = self.then(all, next);
                }
            }
            HirKind::Alternation(arms) => {
                return arms
                    .iter()
                    .try_fold(Fragment::default(), |all, arm| Ok(all.or(self.build(arm)?)));
            }
            HirKind::Repetition(repeated) => {
                let copies = repeated.max.unwrap_or(repeated.min.max(1));
                for copy in 1..=copies {
                    let next = self.build(&repeated.sub)?;
                    if copy == copies && repeated.max.is_none() {
                        self.link(&next, &next);
                    }
                    let optional = Fragment::empty(if copy > repeated.min { ANYWHERE } else { 0 });
                    all = self.then(all, next.or(optional));
                }
            }
        }
        Ok(all)
    }
}

fn characters(class: &Class) -> Result<ClassUnicode> {
    match class {
        Class::Unicode(class) => Ok(class.clone()),
        Class::Bytes(class) => class.to_unicode_class().ok_or_else(invalid),
    }
}

fn too_large() -> Failure {
    Failure::new(SqlState::LIMIT_EXCEEDED, format!("it needs over {MAX_STATES} states"))
        .with_help("shorten it")
}

/// The operands of [`Search::Matches`](oubliette_protocol::Search::Matches), for a search for `hir`.
pub(super) fn compile(hir: &Hir) -> Result<(Vec<u8>, Vec<u8>)> {
    let parse = |pattern: &str| regex_syntax::parse(pattern).map_err(|_| invalid());
    let word = match parse(&format!("[{WORD}]"))?.kind() {
        HirKind::Class(class) if hir.properties().look_set().contains_word() => characters(class)?,
        _ => ClassUnicode::empty(),
    };
    let (mut builder, any) = (Builder { states: Vec::new(), word, parts: 0 }, parse("(?s).*")?);
    let mut all = builder.state(Kind::Edge, ClassUnicode::empty());
    for part in [&any, hir, &any] {
        let next = builder.build(part)?;
        all = builder.then(all, next);
    }
    let end = builder.state(Kind::Edge, ClassUnicode::empty());
    builder.link(&all, &end);
    let states = builder.states;
    let size = REGEX_STATES.into_iter().find(|size| states.len() <= *size).ok_or_else(too_large)?;
    let set = |members: &mut dyn Iterator<Item = usize>| {
        let mut bits = vec![0_u8; size / 8];
        members.for_each(|state| bits[state / 8] |= 1 << (state % 8));
        bits
    };

    // Where each state begins and ceases to take characters.
    let mut changes = BTreeMap::from([(0, Vec::new())]);
    for (at, state) in states.iter().enumerate() {
        let bounds =
            state.takes.iter().flat_map(|it| [u32::from(it.start()), u32::from(it.end()) + 1]);
        bounds.for_each(|point| changes.entry(point).or_default().push(at));
    }
    let (mut alphabet, mut classes, mut takers) = (Vec::new(), Vec::new(), vec![0_u8; size / 8]);
    for (point, changed) in changes {
        changed.into_iter().for_each(|state: usize| takers[state / 8] ^= 1 << (state % 8));
        let class = classes.iter().position(|known| *known == takers).unwrap_or(classes.len());
        classes.extend((class == classes.len()).then(|| takers.clone()));
        alphabet.push(point << 8 | class as u32);
    }
    let entries =
        ALPHABETS.into_iter().find(|most| alphabet.len() <= *most && classes.len() <= size);
    alphabet.resize(entries.ok_or_else(too_large)?, alphabet[alphabet.len() - 1]);

    let last = states.len() - 1;
    let mut automaton = set(&mut (0..last).filter(|&at| states[at].follow.contains(&last)));
    automaton.extend(states.iter().flat_map(|state| set(&mut state.follow.iter().copied())));
    automaton.resize((1 + size) * size / 8, 0);
    automaton.extend(classes.concat());
    automaton.resize(regex_bytes(size), 0);
    Ok((alphabet.into_iter().flat_map(u32::to_le_bytes).collect(), automaton))
}
