//! Sequences: their definitions, and `nextval`, `currval` and `setval`.

use std::borrow::Cow;

use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::{
    Action, Alteration, Column, Failure, Kind, Result, Sequence, SequenceCall, SequenceFunction,
    SqlState, TableSchema, Type,
};
use sqlparser::ast::{
    self, CastKind, DataType, FunctionArg, FunctionArgExpr, FunctionArguments, ObjectName,
};
use sqlparser::ast::{LimitClause::LimitOffset, SelectItem, SequenceOptions, SetExpr};
use sqlparser::parser::Parser;

use crate::expr::Binder;
use crate::logical::Node;
use crate::names::{self, function_name, refuse, unknown_column};
use crate::planner::Planner;
use crate::query::{label, without_parentheses};
use crate::reader::Reader;
use crate::types::Declared;

/// The options of a sequence, as far as they are given. An inner `None` is `NO` or nothing.
#[derive(Default)]
pub(crate) struct Numbers {
    pub(crate) ty: Option<Type>,
    pub(crate) increment: Option<i64>,
    pub(crate) min: Option<Option<i64>>,
    pub(crate) max: Option<Option<i64>>,
    pub(crate) start: Option<i64>,
    pub(crate) cycle: Option<bool>,
    pub(crate) restart: Option<Option<i64>>,
    pub(crate) name: Option<ObjectName>,
    pub(crate) owner: Option<Option<ObjectName>>,
}

impl Numbers {
    pub(crate) fn read(reader: &mut Reader) -> Result<Self> {
        let mut numbers = Self::default();
        let number = |reader: &mut Reader, noise| {
            reader.take(noise);
            integer(&reader.read(Parser::parse_number)?)
        };
        let ends = |reader: &Reader| reader.is_at_end() || reader.sees(")") || reader.sees(",");
        while !ends(reader) {
            match () {
                () if reader.take("AS") => {
                    numbers.ty =
                        Some(Declared::read(&reader.read(Parser::parse_data_type)?)?.column("")?.ty)
                }
                () if reader.take("INCREMENT") => numbers.increment = Some(number(reader, "BY")?),
                () if reader.take("START") => numbers.start = Some(number(reader, "WITH")?),
                () if reader.take("MINVALUE") => numbers.min = Some(Some(number(reader, "+")?)),
                () if reader.take("MAXVALUE") => numbers.max = Some(Some(number(reader, "+")?)),
                () if reader.take("NO MINVALUE") => numbers.min = Some(None),
                () if reader.take("NO MAXVALUE") => numbers.max = Some(None),
                () if reader.take("CACHE") => _ = number(reader, "+")?,
                () if reader.take("CYCLE") => numbers.cycle = Some(true),
                () if reader.take("NO CYCLE") => numbers.cycle = Some(false),
                () if reader.take("RESTART") => {
                    numbers.restart =
                        Some((!ends(reader)).then(|| number(reader, "WITH")).transpose()?);
                }
                () if reader.take("SEQUENCE NAME") => numbers.name = Some(reader.name()?),
                () if reader.take("OWNED BY NONE") => numbers.owner = Some(None),
                () if reader.take("OWNED BY") => numbers.owner = Some(Some(reader.name()?)),
                () => return Err(reader.unsupported("for a sequence,")),
            }
        }
        Ok(numbers)
    }

    /// Those that the parser has read, of an identity.
    pub(crate) fn of(options: &[SequenceOptions]) -> Result<Self> {
        let text = String::from_iter(options.iter().map(ToString::to_string));
        Reader::over(text.as_str().into(), Self::read)
    }

    /// What they make of a sequence that is `old`, or of a new one.
    fn applied(&self, old: Option<Sequence>) -> Sequence {
        let ty = self.ty.or(old.map(|it| it.ty)).unwrap_or(Type::BigInt);
        let (increment, [least, greatest]) =
            (self.increment.or(old.map(|it| it.increment)).unwrap_or(1), Sequence::range_of(ty));
        // A bound at the end of its type moves with the type.
        let kept = old.map(|old| {
            let [was_least, was_greatest] = Sequence::range_of(old.ty);
            [
                if old.min == was_least { least } else { old.min },
                if old.max == was_greatest { greatest } else { old.max },
            ]
        });
        let min = self.min.unwrap_or(kept.map(|it| it[0])).unwrap_or(if increment < 0 {
            least
        } else {
            1
        });
        let max = self.max.unwrap_or(kept.map(|it| it[1])).unwrap_or(if increment < 0 {
            -1
        } else {
            greatest
        });
        let start =
            self.start.or(old.map(|it| it.start)).unwrap_or(if increment < 0 { max } else { min });
        Sequence {
            ty,
            start,
            increment,
            min,
            max,
            cycle: self.cycle.or(old.map(|it| it.cycle)).unwrap_or(false),
        }
    }
}

fn integer(number: &ast::Expr) -> Result<i64> {
    number.to_string().parse().map_err(|_| {
        Failure::new(
            SqlState::NUMBER_OUT_OF_RANGE,
            format!("{:.40} is no BIGINT", number.to_string()),
        )
    })
}

impl Planner<'_> {
    pub(crate) fn create_sequence(&mut self, reader: &mut Reader, temporary: bool) -> Result<()> {
        let if_not_exists = reader.take("IF NOT EXISTS");
        let (blank, numbers) = (self.blank(&reader.name()?, temporary)?, Numbers::read(reader)?);
        if self.is_made(&blank, if_not_exists) {
            return Ok(());
        }
        let name = self.make_sequence(blank, &numbers);
        self.set_owner(&name, &numbers)
    }

    pub(crate) fn alter_sequence(&mut self, reader: &mut Reader) -> Result<()> {
        let if_exists = reader.take("IF EXISTS");
        let Some(sequence) = self.existing(&reader.name()?, if_exists)? else {
            return reader.skip();
        };
        if reader.take("RENAME TO") {
            return self.rename(sequence.expect("sequence")?, reader);
        }
        let numbers = Numbers::read(reader)?;
        self.renumber(sequence.expect("sequence")?, &numbers)?;
        self.set_owner(&sequence.name, &numbers)
    }

    /// Makes a sequence for `column` of `table`, and gives its name.
    pub(crate) fn own_sequence(
        &mut self,
        table: &TableSchema,
        column: &mut Column,
        numbers: Numbers,
    ) -> Result<String> {
        let made = self.steps.statements.iter().filter_map(|step| step.action.schema());
        let is_free =
            |name: &String| self.tables.iter().chain(made.clone()).all(|it| it.name != *name);
        let most = MAX_NAME_LENGTH + if table.temporary { table.prefix().len() } else { 0 };
        let stem = format!("{}_{}", table.name, column.name);
        let mut names = (0..).map(|tries| {
            let suffix = if tries == 0 { "_seq".into() } else { format!("_seq{tries}") };
            format!("{}{suffix}", &stem[..stem.floor_char_boundary(most - suffix.len())])
        });
        let blank = match &numbers.name {
            Some(name) => self.blank(name, table.temporary)?,
            None => {
                let blank = TableSchema::new(names.find(is_free).unwrap_or_default(), Vec::new());
                TableSchema { prefix_len: table.prefix_len, temporary: table.temporary, ..blank }
            }
        };
        let name = self.make_sequence(blank, &Numbers { ty: Some(column.ty), ..numbers });
        (column.not_null, column.owns) = (true, Some(name.clone()));
        Ok(name)
    }

    fn make_sequence(&mut self, blank: TableSchema, numbers: &Numbers) -> String {
        let (name, kind) = (blank.name.clone(), Kind::Sequence(numbers.applied(None)));
        self.step_before(Action::Create(
            TableSchema { kind, columns: Sequence::columns(), ..blank }.into(),
        ));
        name
    }

    /// Gives a `sequence` new numbers, and restarts it if they say so.
    pub(crate) fn renumber(&mut self, sequence: &TableSchema, numbers: &Numbers) -> Result<()> {
        let mut alteration = Alteration::of(sequence);
        if let Kind::Sequence(old) = &mut alteration.schema.kind {
            *old = numbers.applied(Some(*old));
        }
        self.step_before(Action::Alter(alteration.into()));
        if numbers.restart.is_some() {
            self.step_before(Action::Truncate(vec![sequence.name.clone()]));
        }
        if let Some(Some(next)) = numbers.restart {
            let outer = std::mem::take(&mut self.parameters);
            let values =
                vec![self.constant(next, Type::BigInt)?, self.constant(false, Type::Boolean)?];
            let call = SequenceCall {
                sequence: sequence.name.clone(),
                column: 0,
                function: SequenceFunction::Set(1),
            };
            let plan = self.project(Node::OneRow, values)?;
            self.step(Action::Draw { plan, calls: vec![call], shown: 1 });
            self.parameters = outer;
        }
        Ok(())
    }

    /// `OWNED BY`.
    fn set_owner(&mut self, sequence: &str, numbers: &Numbers) -> Result<()> {
        let Some(owner) = &numbers.owner else { return Ok(()) };
        let owner = owner.as_ref().map(|name| {
            let table = ObjectName(name.0[..name.0.len() - 1].to_vec());
            let (table, column) =
                (self.relation(&table)?, ObjectName(name.0[table.0.len()..].to_vec()));
            Ok((table, names::column(table.expect("table")?, names::unqualified(&column)?)?))
        });
        let owner = owner.transpose().map_err(|failure: Failure| failure.at("OWNED BY"))?;
        let owns = |column: &Column| column.owns.as_deref() == Some(sequence);
        for table in self.tables {
            let column = owner.filter(|it| it.0.name == table.name).map(|it| it.1);
            if column.is_some() || table.columns.iter().any(owns) {
                let mut alteration = Alteration::of(table);
                let columns = &mut alteration.schema.columns;
                columns.iter_mut().filter(|it| owns(it)).for_each(|it| it.owns = None);
                let taken = column.and_then(|at| columns[at].owns.replace(sequence.into()));
                refuse(&[(taken.is_some(), "a column that owns two sequences")])?;
                self.step(Action::Alter(alteration.into()));
            }
        }
        Ok(())
    }

    /// The sequence of `expr`, if that is a call of `nextval`.
    pub(crate) fn next_of(&mut self, expr: &ast::Expr) -> Result<Option<String>> {
        match call(expr)? {
            Some((name, arguments)) if name == "nextval" && arguments.len() == 1 => {
                self.sequence_of(arguments[0])
            }
            _ => Ok(None),
        }
    }

    /// The sequence that an argument names, unless it is NULL.
    fn sequence_of(&mut self, mut argument: &ast::Expr) -> Result<Option<String>> {
        while let ast::Expr::Cast { expr: inner, .. } | ast::Expr::Nested(inner) = argument {
            argument = inner;
        }
        if let Some((name, arguments)) = call(argument)?
            && let ("pg_get_serial_sequence", &[table, column]) = (&*name, &arguments[..])
        {
            let (Some(table), Some(column)) = (self.named(table)?, self.string(column)?) else {
                return Ok(None);
            };
            let known = table.columns.iter().map(|it| &*it.name);
            let at = table.position(&column).ok_or_else(|| unknown_column(&column, known))?;
            return Ok(table.columns[at].owns.clone());
        }
        self.named(argument)?.map(|it| Ok(it.expect("sequence")?.name.clone())).transpose()
    }

    /// The relation that a string names.
    fn named(&mut self, argument: &ast::Expr) -> Result<Option<TableSchema>> {
        let Some(text) = self.string(argument)? else { return Ok(None) };
        let name = Reader::over(text.as_str().into(), |reader| {
            reader.name().and_then(|it| reader.finish().map(|()| it))
        })?;
        self.relation(&name).cloned().map(Some)
    }

    fn string(&mut self, argument: &ast::Expr) -> Result<Option<String>> {
        let literal =
            Binder::new(self, &[], "the name of a sequence").bind(argument)?.into_literal();
        literal.ok_or_else(|| Failure::unsupported("computing the name of a sequence"))?.to_text()
    }

    /// `query` without the calls on sequences that are whole items of its select list, and those
    /// calls. The flag of each `setval` becomes one more item.
    pub(crate) fn without_sequences<'q>(
        &mut self,
        query: &'q ast::Query,
    ) -> Result<(Cow<'q, ast::Query>, Vec<SequenceCall>)> {
        const NAMES: [&str; 4] = ["nextval", "currval", "setval", "pg_get_serial_sequence"];
        let (mut query, mut calls) = (Cow::Borrowed(query), Vec::new());
        let SetExpr::Select(select) = &*query.body else { return Ok((query, calls)) };
        let is_call = |item: &SelectItem| {
            expr_of(item).is_some_and(
                |it| matches!(call(it), Ok(Some((name, _))) if NAMES.contains(&&*name)),
            )
        };
        if !select.projection.iter().any(is_call) {
            return Ok((query, calls));
        }
        let is_plain =
            select.distinct.is_none() && select.projection.iter().all(|it| expr_of(it).is_some());
        let skips = matches!(query.limit_clause, Some(LimitOffset { offset: Some(_), .. }));
        refuse(&[(!is_plain || skips, "a call on a sequence beside *, DISTINCT or OFFSET")])?;
        let mut items = select.projection.clone();
        for (column, item) in select.projection.iter().enumerate().filter(|it| is_call(it.1)) {
            let Some((expr, (name, arguments))) =
                expr_of(item).and_then(|it| Some((it, call(it).ok()??)))
            else {
                continue;
            };
            let (null, flag) =
                (ast::Expr::value(ast::Value::Null), SequenceFunction::Set(items.len()));
            let (function, value) = match (&*name, &arguments[..]) {
                ("nextval", [_]) => {
                    (Some(SequenceFunction::Next), cast(&null, DataType::BigInt(None)))
                }
                ("currval", [_]) => {
                    (Some(SequenceFunction::Current), cast(&null, DataType::BigInt(None)))
                }
                ("setval", [_, value] | [_, value, _]) => {
                    (Some(flag), cast(value, DataType::BigInt(None)))
                }
                ("pg_get_serial_sequence", [_, _]) => {
                    let name = self.sequence_of(expr)?.map(|name| self.spelt(&name));
                    (
                        None,
                        cast(
                            &name.map_or(null.clone(), |it| {
                                ast::Expr::value(ast::Value::SingleQuotedString(it))
                            }),
                            DataType::Text,
                        ),
                    )
                }
                _ => continue,
            };
            let alias = match item {
                SelectItem::ExprWithAlias { alias, .. } => alias.clone(),
                _ => ast::Ident::with_quote('"', label(expr)),
            };
            let mut value = value;
            if let Some(function) = function {
                match self.sequence_of(arguments[0])? {
                    Some(sequence) => calls.push(SequenceCall { sequence, column, function }),
                    None => value = cast(&null, DataType::BigInt(None)),
                }
            }
            if calls.last().is_some_and(|it| (it.column, it.function) == (column, flag)) {
                let is_called = arguments
                    .get(2)
                    .map_or(ast::Expr::value(ast::Value::Boolean(true)), |it| (*it).clone());
                items.push(SelectItem::UnnamedExpr(cast(&is_called, DataType::Boolean)));
            }
            items[column] = SelectItem::ExprWithAlias { expr: value, alias };
        }
        if let SetExpr::Select(select) = &mut *query.to_mut().body {
            select.projection = items;
        }
        Ok((query, calls))
    }

    /// The name of a relation as SQL spells it, with its schema.
    fn spelt(&self, name: &str) -> String {
        let table = self.tables.iter().find(|table| table.name == name);
        let parts = table.map_or(["", name], |table| [table.namespace(), table.bare_name()]);
        let is_plain = |part: &str| part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
        parts
            .map(|part| if is_plain(part) { part.into() } else { crate::identifier(part) })
            .join(".")
    }
}

fn expr_of(item: &SelectItem) -> Option<&ast::Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

fn cast(expr: &ast::Expr, data_type: DataType) -> ast::Expr {
    ast::Expr::Cast { kind: CastKind::Cast, expr: expr.clone().into(), data_type, format: None }
}

/// The name and the arguments of `expr`, if it is a plain call.
fn call(expr: &ast::Expr) -> Result<Option<(Cow<'_, str>, Vec<&ast::Expr>)>> {
    let ast::Expr::Function(ast::Function {
        name,
        args: FunctionArguments::List(list),
        over: None,
        filter: None,
        ..
    }) = without_parentheses(expr)
    else {
        return Ok(None);
    };
    let arguments = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    let arguments = Option::<Vec<_>>::from_iter(arguments)
        .filter(|_| list.duplicate_treatment.is_none() && list.clauses.is_empty());
    Ok(function_name(name).ok().zip(arguments))
}
