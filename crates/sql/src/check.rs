//! `CHECK`, which is planned once and kept beside its text.

use std::collections::BTreeSet;

use oubliette_protocol::{Check, Constraint, Expr, Hidden, Result, Rule, TableSchema};
use sqlparser::tokenizer::Token;

use crate::expr::{Binder, text_class};
use crate::logical::{columns_of, substitute};
use crate::names::{fold, refuse};
use crate::parse::is_among;
use crate::planner::Planner;
use crate::reader::with_kept;
use crate::tokens::tokenize;
use crate::{Text, identifier};

impl Planner<'_> {
    /// The columns and the rule of a check on `table` that has this text.
    pub(crate) fn check(&mut self, table: &TableSchema, text: &str) -> Result<(Vec<usize>, Rule)> {
        refuse(&[(reads_clock(text)?, "a CHECK that reads the clock")])?;
        // The columns may grow, so no literal may be cut to the width that they have now.
        let class = text_class(text.len() + 1)?;
        let types = Vec::from_iter(table.types().into_iter().map(|ty| ty.at_least(class)));
        let outer = std::mem::take(&mut self.parameters);
        let row = self.row_scope(table, &types, table.bare_name(), 0)?;
        self.session.zone.start_noting();
        let condition = with_kept(text, "CHECK", |it| {
            Binder::new(self, &row.slots, "CHECK").condition(it, "CHECK")
        })?;
        let mut condition = self.by_position(&row, condition.expr, "CHECK")?;
        let parameters = std::mem::replace(&mut self.parameters, outer);

        let columns = Vec::from_iter(BTreeSet::from_iter(columns_of(&condition)));
        substitute(&mut condition, &mut |part| match part {
            Expr::Column(at) => columns.binary_search(at).ok().map(Expr::Column),
            _ => None,
        });
        let earlier = self
            .tables
            .iter()
            .filter(|old| old.name == table.name)
            .flat_map(|old| &old.constraints);
        let serial = earlier.filter_map(|each| Some(each.check()?.serial.wrapping_add(1))).max();
        let check = Check {
            condition,
            columns: columns.iter().map(|&at| types[at]).collect(),
            hidden: Hidden {
                cells: parameters.cells.to_vec().into(),
                text: self.session.zone.pin(text)?.into(),
            },
            parameters: parameters.types,
            serial: serial.unwrap_or(0),
        };
        Ok((columns, Rule::Check(check)))
    }

    /// Plans anew the checks on a `column` of `table` whose type has changed.
    pub(crate) fn plan_checks_again(
        &mut self,
        table: &mut TableSchema,
        column: usize,
    ) -> Result<()> {
        for at in 0..table.constraints.len() {
            let constraint = &table.constraints[at];
            if let Some(check) = constraint.check().filter(|_| constraint.columns.contains(&column))
            {
                let (columns, rule) = self.check(table, &check.hidden.text)?;
                table.constraints[at] = Constraint { name: constraint.name.clone(), columns, rule };
            }
        }
        Ok(())
    }
}

/// Whether `text` has a value that a check, which is planned once, would keep for good.
fn reads_clock(text: &str) -> Result<bool> {
    const WORDS: &str = "current_date current_time current_timestamp localtime localtimestamp";
    const CALLS: &str = "now age clock_timestamp statement_timestamp transaction_timestamp";
    let tokens = tokenize(text.into())?;
    Ok(tokens.iter().enumerate().any(|(at, each)| {
        let is_call = tokens.get(at + 1).is_some_and(|next| next.token == Token::LParen);
        matches!(&each.token, Token::Word(word)
            if word.quote_style.is_none() && is_among(&word.value, WORDS) || is_call && is_among(&word.value, CALLS))
    }))
}

/// Gives the `column` of `table` at this position a new name, in the texts of its checks too.
pub(crate) fn rename_column(table: &mut TableSchema, column: usize, name: &str) -> Result<()> {
    let old = std::mem::replace(&mut table.columns[column].name, name.into());
    for constraint in table.constraints.iter_mut().filter(|it| it.columns.contains(&column)) {
        if let Rule::Check(Check { hidden, .. }) = &mut constraint.rule {
            hidden.text = renamed(&hidden.text, &old, name)?.into();
        }
    }
    Ok(())
}

fn renamed(text: &str, old: &str, new: &str) -> Result<String> {
    let offset = |at| Text::from(text).offset_of(at);
    let (tokens, mut result) = (tokenize(text.into())?, text.to_owned());
    for (at, each) in tokens.iter().enumerate().rev() {
        let Token::Word(word) = &each.token else { continue };
        // A function, a table or a type may have the column's name.
        let is_other = tokens.get(at + 1).is_some_and(|next| {
            matches!(next.token, Token::LParen | Token::Period | Token::SingleQuotedString(_))
        }) || at > 0
            && (tokens[at - 1].token == Token::DoubleColon
                || crate::spells(&tokens[at - 1].token, "AS"));
        if !is_other && fold(&word.to_ident(each.span))? == old {
            result.replace_range(offset(each.span.start)..offset(each.span.end), &identifier(new));
        }
    }
    Ok(result)
}
