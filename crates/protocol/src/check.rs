//! `CHECK` constraints.

use serde::{Deserialize, Serialize};

use crate::{Expr, Failure, Function, Hidden, Result, Scope, Type};

/// A condition that no row may make false.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// A `BOOLEAN` over the constraint's columns, in their order there.
    pub condition: Expr,
    /// The types that it takes those columns to have. Their widths exceed that of any literal.
    pub columns: Vec<Type>,
    /// The types of its literals.
    pub parameters: Vec<Type>,
    /// Tells it from an earlier one of its name and form, whose literals may have been others.
    pub serial: u32,
    /// The cells of its literals, and its text.
    #[serde(skip)]
    pub hidden: Hidden,
}

impl Check {
    /// The same condition for columns of these `types`, which may have grown wider since it was
    /// planned. A parameter that grows with them is to be padded with zeros.
    ///
    /// Fails unless that is a `BOOLEAN` over such columns.
    pub fn fitted(&self, types: &[Type]) -> Result<Self> {
        let suits = types.len() == self.columns.len()
            && types.iter().zip(&self.columns).all(|(now, then)| now.is_like(*then));
        self.columns.iter().chain(&self.parameters).try_for_each(|ty| ty.check().map(drop))?;
        let scope = Scope { columns: &self.columns, parameters: &self.parameters };
        if !suits || self.condition.check(scope)? != Type::Boolean {
            return Err(Failure::malformed("a check does not suit its columns"));
        }
        let mut fitted = self.clone();
        fitted.columns.iter_mut().zip(types).for_each(|(ty, now)| *ty = ty.at_least(*now));
        if fitted.columns != self.columns {
            widen(&mut fitted.condition, &fitted.columns, &mut fitted.parameters)?;
            fitted
                .condition
                .check(Scope { columns: &fitted.columns, parameters: &fitted.parameters })?;
        }
        Ok(fitted)
    }
}

/// Mends the types in a checked expression whose `columns` have grown wider, and gives its own.
fn widen(expr: &mut Expr, columns: &[Type], parameters: &mut [Type]) -> Result<Type> {
    let (function, operands) = match expr {
        Expr::Column(at) => return Ok(columns[*at]),
        Expr::Parameter(at) => return Ok(parameters[*at]),
        Expr::Within { value, ranges } => {
            let ty = widen(value, columns, parameters)?;
            for at in ranges.iter().flat_map(|range| [range.low, range.high]) {
                parameters[at] = parameters[at].at_least(ty);
            }
            return Ok(Type::Boolean);
        }
        Expr::Call(function, operands) => (function, operands),
    };
    let types = operands.iter_mut().map(|operand| widen(operand, columns, parameters));
    let mut types = types.collect::<Result<Vec<_>>>()?;
    if let (Function::Cast(to), &[from]) = (&mut *function, &types[..]) {
        *to = to.at_least(from);
    }
    if function.result(&types).is_err() {
        let widest = types.iter().filter_map(|ty| ty.width()).max().unwrap_or(1);
        for (operand, ty) in operands.iter_mut().zip(&mut types).filter(|it| it.1.width().is_some())
        {
            *ty = ty.with_width(widest);
            *operand = Expr::Call(Function::Cast(*ty), vec![operand.clone()]);
        }
    }
    function.result(&types)
}
