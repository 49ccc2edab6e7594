//! The secret half of a statement.

use std::collections::BTreeSet;

use oubliette_protocol::limits::{MAX_NODES, MAX_PARAMETER_BYTES};
use oubliette_protocol::message::Cells;
use oubliette_protocol::{Expr, Failure, Range, Result, Type, Value, ValueExt};

/// The parameters so far. Equal values are never shared, since sharing would show in the plan.
#[derive(Default)]
pub(crate) struct Parameters {
    pub(crate) types: Vec<Type>,
    pub(crate) cells: Cells,
    starts: Vec<usize>,
    /// Those that stand for a subquery, and whose cells say nothing of their values.
    computed: BTreeSet<usize>,
}

impl Parameters {
    /// Adds `value` as a parameter of `ty`, and gives its position.
    pub(crate) fn push(&mut self, value: &Value, ty: Type) -> Result<usize> {
        if self.types.len() == MAX_NODES {
            let help =
                format!("a plan may have {MAX_NODES} parameters; a compared value takes two");
            return Err(Failure::too_complex().with_help(help));
        }
        let (start, ty) = (self.cells.len(), ty.check()?);
        if start + ty.cell_width() > MAX_PARAMETER_BYTES {
            return Err(Failure::too_many_values());
        }
        value.encode(ty, self.cells.with_room(ty.cell_width()))?;
        self.starts.push(start);
        self.types.push(ty);
        Ok(self.types.len() - 1)
    }

    /// Adds a parameter that is not NULL, from a payload that is cut or padded with zeros to fit.
    pub(crate) fn push_payload(&mut self, payload: &[u8], ty: Type) -> Result<usize> {
        let at = self.push(&Value::Null, ty)?;
        let cell = self.cell_mut(at);
        let length = payload.len().min(ty.payload_width());
        cell[0] = 1;
        cell[1..=length].copy_from_slice(&payload[..length]);
        Ok(at)
    }

    /// Adds a parameter that stands for what a subquery gives.
    pub(crate) fn push_computed(&mut self, ty: Type) -> Result<usize> {
        let at = self.push(&Value::Null, ty)?;
        self.computed.insert(at);
        Ok(at)
    }

    pub(crate) fn is_computed(&self, at: usize) -> bool {
        self.computed.contains(&at)
    }

    pub(crate) fn cell(&self, at: usize) -> &[u8] {
        &self.cells[self.starts[at]..][..self.types[at].cell_width()]
    }

    pub(crate) fn cell_mut(&mut self, at: usize) -> &mut [u8] {
        &mut self.cells.with_room(0)[self.starts[at]..][..self.types[at].cell_width()]
    }

    /// Adds a parameter with the value of the one at `from`.
    pub(crate) fn push_copy(&mut self, from: usize) -> Result<usize> {
        let (at, start) = (self.push(&Value::Null, self.types[from])?, self.starts[from]);
        let source = start..start + self.types[from].cell_width();
        self.cells.with_room(0).copy_within(source, self.starts[at]);
        Ok(at)
    }

    /// Whether two expressions are the same, down to the values of their parameters.
    pub(crate) fn same(&self, a: &Expr, b: &Expr) -> bool {
        let known =
            |at: usize| (!self.computed.contains(&at)).then(|| (self.types[at], self.cell(at)));
        let equal = |a: usize, b: usize| a == b || known(a).is_some_and(|a| Some(a) == known(b));
        let equal_ranges = |(a, b): (&Range, &Range)| equal(a.low, b.low) && equal(a.high, b.high);
        match (a, b) {
            (Expr::Column(a), Expr::Column(b)) => a == b,
            (Expr::Parameter(a), Expr::Parameter(b)) => equal(*a, *b),
            (Expr::Within { value: a, ranges: r }, Expr::Within { value: b, ranges: s }) => {
                r.len() == s.len() && r.iter().zip(s).all(equal_ranges) && self.same(a, b)
            }
            (Expr::Call(f, a), Expr::Call(g, b)) => {
                f == g && a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.same(a, b))
            }
            _ => false,
        }
    }
}
