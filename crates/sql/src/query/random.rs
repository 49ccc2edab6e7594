//! `RANDOM()` and `GEN_RANDOM_UUID()`.

use oubliette_protocol::{Failure, Function, Result, SqlState, Type, Uuid, Value};

use crate::expr::{Binder, Literal, Term, Typed};
use crate::logical::{Node, column};

impl Binder<'_, '_> {
    /// A new value for each row. It is a column of its own, which waits for its rows as a subquery
    /// does, so that no rule can compute it twice or for other rows.
    pub(crate) fn random(&mut self, function: Function) -> Result<Term> {
        let mut seed = [0; 16];
        getrandom::fill(&mut seed).map_err(|error| {
            Failure::new(SqlState::IO_ERROR, format!("the system gives no randomness: {error}"))
        })?;
        let (planner, ty) = (&mut *self.planner, function.result(&[Type::Uuid])?);
        if self.no_aggregates_in == Some("VALUES") && planner.subqueries.outer.is_empty() {
            return Ok(Literal::Constant(only_value(seed, ty), ty).into());
        }
        let value = Typed::call(function, vec![planner.constant(Uuid(seed), Type::Uuid)?])?;
        planner.charge_step()?;
        let id = planner.columns.add(ty);
        planner.subqueries.waiting.push(([id].into(), Node::OneRow.map(vec![(id, value.expr)])));
        Ok(Typed::new(column(id), ty).into())
    }
}

/// The value for a row that stands alone.
fn only_value(mut seed: [u8; 16], ty: Type) -> Value {
    if ty == Type::Double {
        return ((u128::from_le_bytes(seed) >> 76) as f64 * f64::EPSILON).into();
    }
    // The version and the variant.
    (seed[6], seed[8]) = (seed[6] & 0x0F | 0x40, seed[8] & 0x3F | 0x80);
    Uuid(seed).into()
}

/// Fails if `query` has an outer reference and a random value. It runs once for all outer rows, and
/// they would share that value.
pub(crate) fn check_draws(query: &Node) -> Result<()> {
    if query.draws() && !query.outer_references().is_empty() {
        return Err(Failure::unsupported(
            "a random value in a subquery that reads an outer column",
        )
        .with_help("join the two, and draw the value for the joined rows"));
    }
    Ok(())
}
