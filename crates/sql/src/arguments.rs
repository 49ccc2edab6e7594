//! What `$1`, `$2` and so on stand for.

use std::cell::Cell;
use std::rc::Rc;

use oubliette_protocol::{Failure, Result, SqlState, Type, Value};

use crate::Text;
use crate::expr::Literal;

/// As in PostgreSQL's protocol.
const MAX_ARGUMENTS: usize = u16::MAX as usize;

pub(crate) struct Arguments {
    literals: Vec<Literal>,
    /// Whether a placeholder past the last adds one, whose type is to be inferred.
    pub(crate) is_open: bool,
    /// The highest `$n` that was met or declared.
    used: usize,
}

/// Learns the type of a parameter from the first thing but text that it meets.
#[derive(Clone, Default)]
pub(crate) struct Inferred(Rc<Cell<Option<Type>>>);

impl Inferred {
    pub(crate) fn meet(&self, ty: Type) {
        if self.0.get().is_none_or(Type::is_text) {
            self.0.set(Some(ty));
        }
    }
}

impl Arguments {
    /// The values, converted to the types that `text` was prepared with, if it was.
    pub(crate) fn given(values: &[Value], text: Text<'_>) -> Result<Self> {
        let (types, zone) =
            (text.types, text.session.map(|it| it.zone.clone()).unwrap_or_default());
        if !types.is_empty() && types.len() != values.len() {
            return Err(wrong_count(types.len(), values.len()));
        }
        let literals = values.iter().enumerate().map(|(at, value)| {
            let literal = match types.get(at) {
                _ if let (Some(true), Value::Text(given)) = (text.texts.get(at), value) => {
                    Literal::string(given).and_then(|_| Literal::text(Some(given.clone())))
                }
                Some(&ty) => Literal::typed_argument(value, ty, &zone),
                None => Literal::argument(value, &zone),
            };
            literal.map_err(|failure| failure.at(format_args!("parameter ${}", at + 1)))
        });
        Ok(Self { literals: literals.collect::<Result<_>>()?, is_open: false, used: types.len() })
    }

    /// No values, and perhaps some types.
    pub(crate) fn open(declared: &[Option<Type>]) -> Self {
        let literals = declared.iter().map(|ty| match ty {
            Some(ty) if ty.is_text() && !ty.is_char() => Literal::Null,
            Some(ty) => Literal::null_argument(*ty),
            None => Literal::Open(Inferred::default()),
        });
        Self { literals: literals.collect(), is_open: true, used: declared.len() }
    }

    /// The value of a placeholder such as `$1`.
    pub(crate) fn get(&mut self, placeholder: &str) -> Result<Literal> {
        let number = placeholder.strip_prefix('$').and_then(|n| n.parse().ok()).unwrap_or(0_usize);
        self.used = self.used.max(number);
        if self.is_open && (self.literals.len()..=MAX_ARGUMENTS).contains(&number) {
            self.literals.resize_with(number, || Literal::Open(Inferred::default()));
        }
        let literal = self.literals.get(number.wrapping_sub(1)).ok_or_else(|| {
            let message = format!("there is no parameter {placeholder:.20}");
            Failure::new(SqlState::UNDEFINED_PARAMETER, message)
        })?;
        Ok(match inferred_type(literal) {
            Some(ty) if !ty.is_text() => Literal::null_argument(ty),
            _ => literal.clone(),
        })
    }

    pub(crate) fn check_all_used(&self) -> Result<()> {
        let given = self.literals.len();
        if self.used < given { Err(wrong_count(self.used, given)) } else { Ok(()) }
    }

    /// The type of each, where text stands for those that have met nothing.
    pub(crate) fn types(&self) -> Vec<Type> {
        let types = self.literals.iter().map(|each| inferred_type(each).or(each.kind()));
        types.map(|ty| ty.unwrap_or(Type::Varchar(1))).collect()
    }
}

fn inferred_type(literal: &Literal) -> Option<Type> {
    if let Literal::Open(Inferred(ty)) = literal { ty.get() } else { None }
}

fn wrong_count(taken: usize, given: usize) -> Failure {
    let message = format!("the statement takes {taken} parameters, but was given {given}");
    Failure::new(SqlState::PROTOCOL_VIOLATION, message)
}
