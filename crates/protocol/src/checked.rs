//! The one checker of statements, and the types that prove that it has run.

use crate::bounded::Budget;
use crate::clauses::assigned;
use crate::definition::check_truncation;
use crate::limits::{MAX_NODES, MAX_PARAMETER_BYTES};
use crate::lineage::passes_target;
use crate::{Action, Alteration, Clauses, Effects, Expr, Failure, Plan, Result, Scope, Source};
use crate::{Statement, TableSchema, Type, find_table};

/// A statement that suits the tables it was [checked](Statement::check) against.
#[derive(Debug)]
pub enum Checked<'a> {
    /// An [`Action::Query`].
    Query(CheckedPlan<'a>),
    /// An [`Action::Draw`], and how many columns it returns.
    Draw(CheckedPlan<'a>, usize),
    /// An [`Action::Insert`].
    Insert(CheckedInsert<'a>),
    /// An [`Action::Update`] or an [`Action::Delete`].
    Change(CheckedChange<'a>),
    /// A change to the catalog.
    Definition,
}

impl Checked<'_> {
    /// The types of the result's columns: none unless it returns rows.
    pub fn result(&self) -> &[Type] {
        match self {
            Self::Query(plan) => plan.types(),
            Self::Draw(plan, shown) => &plan.types[..*shown],
            Self::Insert(CheckedInsert { returned, .. })
            | Self::Change(CheckedChange { returned, .. }) => returned,
            Self::Definition => &[],
        }
    }
}

/// A plan that keeps every typing rule and limit. Only the checker makes one.
#[derive(Debug)]
pub struct CheckedPlan<'a> {
    plan: &'a Plan,
    types: Vec<Type>,
}

impl<'a> CheckedPlan<'a> {
    /// The plan itself.
    pub fn plan(&self) -> &'a Plan {
        self.plan
    }

    /// The types of its columns.
    pub fn types(&self) -> &[Type] {
        &self.types
    }
}

/// An insert whose rows have the table's types. Only the checker makes one.
#[derive(Debug)]
pub struct CheckedInsert<'a> {
    table: usize,
    listed: usize,
    plans: Option<Vec<CheckedPlan<'a>>>,
    proposed: Vec<Type>,
    clauses: &'a Clauses,
    returned: Vec<Type>,
}

impl<'a> CheckedInsert<'a> {
    /// The table's position among those that it was checked against.
    pub fn table(&self) -> usize {
        self.table
    }

    /// The number of rows in the statement's secret part.
    pub fn listed(&self) -> usize {
        self.listed
    }

    /// The plans that give the rows, unless those are the statement's secret part.
    pub fn plans(&self) -> Option<&[CheckedPlan<'a>]> {
        self.plans.as_deref()
    }

    /// The types of the rows, which are the table's but for their widths.
    pub fn proposed(&self) -> &[Type] {
        &self.proposed
    }

    /// What else is done.
    pub fn clauses(&self) -> &'a Clauses {
        self.clauses
    }
}

/// An update or a delete whose rows are stored ones, each with the true position of its slot. Only
/// the checker makes one.
#[derive(Debug)]
pub struct CheckedChange<'a> {
    table: usize,
    rows: CheckedPlan<'a>,
    assignments: Option<&'a [(usize, Expr)]>,
    clauses: &'a Clauses,
    returned: Vec<Type>,
}

impl<'a> CheckedChange<'a> {
    /// The table's position among those that it was checked against.
    pub fn table(&self) -> usize {
        self.table
    }

    /// The rows to change.
    pub fn rows(&self) -> &CheckedPlan<'a> {
        &self.rows
    }

    /// The new values, unless the rows are deleted.
    pub fn assignments(&self) -> Option<&'a [(usize, Expr)]> {
        self.assignments
    }

    /// What else is done.
    pub fn clauses(&self) -> &'a Clauses {
        self.clauses
    }
}

impl Statement {
    /// Checks the statement against every table there is.
    ///
    /// Fails if it breaks a typing rule or a [limit](crate::limits), names what does not exist,
    /// or creates what does. The steps of an [`Action::Several`] are each checked in their turn.
    pub fn check(&self, tables: &[TableSchema]) -> Result<Checked<'_>> {
        self.check_parameters()?;
        if self.settings.pad == Some(0) {
            return Err(Failure::malformed("a padding of no rows"));
        }
        match &self.action {
            Action::Query { plan } => self.check_query(plan, tables),
            Action::Draw { plan, calls, shown } => {
                let plan = self.check_plan(plan, tables, &mut Budget::default())?;
                calls.iter().try_for_each(|call| call.check(&plan.types, tables))?;
                match (1..=plan.types.len()).contains(shown) && calls.len() <= plan.types.len() {
                    true => Ok(Checked::Draw(plan, *shown)),
                    false => Err(Failure::malformed("a query needs columns")),
                }
            }
            Action::Insert { table, source, clauses } => {
                self.check_insert(table, source, clauses, tables)
            }
            Action::Update { table, rows, assignments, clauses } => {
                self.check_change(table, rows, (Some(assignments), clauses), tables)
            }
            Action::Delete { table, rows, clauses } => {
                self.check_change(table, rows, (None, clauses), tables)
            }
            _ => self.check_definition(tables).map(|()| Checked::Definition),
        }
    }

    fn check_parameters(&self) -> Result<()> {
        if self.parameters.len() > MAX_NODES {
            return Err(Failure::too_complex());
        }
        if self.parameter_bytes() > MAX_PARAMETER_BYTES {
            return Err(Failure::too_many_values());
        }
        self.parameters.iter().try_for_each(|ty| ty.check().map(drop))
    }

    fn check_plan<'a>(
        &self,
        plan: &'a Plan,
        tables: &[TableSchema],
        budget: &mut Budget,
    ) -> Result<CheckedPlan<'a>> {
        Ok(CheckedPlan { plan, types: plan.check_within(tables, &self.parameters, budget)? })
    }

    fn check_query<'a>(&self, plan: &'a Plan, tables: &[TableSchema]) -> Result<Checked<'a>> {
        let plan = self.check_plan(plan, tables, &mut Budget::default())?;
        if plan.types.is_empty() {
            return Err(Failure::malformed("a query needs columns"));
        }
        Ok(Checked::Query(plan))
    }

    fn check_insert<'a>(
        &self,
        name: &str,
        source: &'a Source,
        clauses: &'a Clauses,
        tables: &[TableSchema],
    ) -> Result<Checked<'a>> {
        let ((table, schema), budget) = (locate(tables, name)?, &mut Budget::default());
        let (listed, plans, proposed) = match source {
            Source::Rows(rows, types) => (*rows, None, types.clone()),
            Source::Plans(plans) => {
                let plans = plans.iter().map(|plan| self.check_plan(plan, tables, budget));
                let plans = plans.collect::<Result<Vec<_>>>()?;
                let types = plans.first().map_or_else(|| schema.types(), |plan| plan.types.clone());
                (0, Some(plans), types)
            }
        };
        if !schema.takes(&proposed) || plans.iter().flatten().any(|plan| plan.types != proposed) {
            return Err(Failure::malformed("the rows do not have the table's types"));
        }
        crate::types::check_row(&proposed)?;
        let parameters = &self.parameters[..];
        let draft = match &clauses.conflict {
            Some(conflict) => conflict.check(schema, [&proposed, parameters], budget)?,
            None => proposed.clone(),
        };
        let returned =
            clauses.check((schema, tables), Scope { columns: &draft, parameters }, budget)?;
        Ok(Checked::Insert(CheckedInsert { table, listed, plans, proposed, clauses, returned }))
    }

    fn check_change<'a>(
        &self,
        name: &str,
        rows: &'a Plan,
        (assignments, clauses): (Option<&'a [(usize, Expr)]>, &'a Clauses),
        tables: &[TableSchema],
    ) -> Result<Checked<'a>> {
        let ((table, schema), budget) = (locate(tables, name)?, &mut Budget::of_change());
        let rows = self.check_plan(rows, tables, budget)?;
        if !passes_target(rows.plan, name, schema.columns.len()) || clauses.conflict.is_some() {
            return Err(Failure::malformed("the rows to change are not those of the table"));
        }
        let scope = Scope { columns: &rows.types, parameters: &self.parameters };
        let draft = assigned(&schema.types(), assignments.unwrap_or_default(), scope, budget)?;
        let returned =
            clauses.check((schema, tables), Scope { columns: &draft, ..scope }, budget)?;
        Ok(Checked::Change(CheckedChange { table, rows, assignments, clauses, returned }))
    }

    fn check_definition(&self, tables: &[TableSchema]) -> Result<()> {
        let nests = |step: &Self| matches!(step.action, Action::Several(_) | Action::Rename { .. });
        match &self.action {
            Action::Create(schema) => schema.created(tables).map(drop),
            Action::Alter(alteration) => self.check_alteration(alteration, tables),
            Action::Rename { table, name } => {
                find_table(tables, table)?.renamed(name, tables).map(drop)
            }
            Action::Drop { names, cascade } => Effects::of_drop(names, *cascade, tables).map(drop),
            Action::Truncate(names) => check_truncation(names, tables),
            Action::Several(steps) if steps.iter().any(nests) => {
                Err(Failure::malformed("a step cannot be one of several"))
            }
            _ => Ok(()),
        }
    }

    fn check_alteration(&self, alteration: &Alteration, tables: &[TableSchema]) -> Result<()> {
        let ((schema, _), budget) = (alteration.outcome(tables)?, &mut Budget::default());
        let columns = &find_table(tables, &schema.name)?.types();
        let scope = Scope { columns, parameters: &self.parameters };
        for (origin, column) in alteration.origins.iter().zip(&schema.columns) {
            if let Some(value) = &origin.value
                && !value.check_within(scope, budget)?.is_like(column.ty)
            {
                return Err(Failure::malformed("a value does not suit its column"));
            }
        }
        Ok(())
    }
}

impl TableSchema {
    /// Whether rows of these types can be written to it: they are its own but for their widths.
    pub fn takes(&self, types: &[Type]) -> bool {
        let mut pairs = self.columns.iter().zip(types);
        types.len() == self.columns.len()
            && pairs.all(|(column, ty)| column.ty.is_like(*ty) && ty.check().is_ok())
    }
}

/// A table that can be written, with its position.
fn locate<'t>(tables: &'t [TableSchema], name: &str) -> Result<(usize, &'t TableSchema)> {
    let table = find_table(tables, name)?.expect("table")?;
    Ok((tables.iter().take_while(|table| table.name != name).count(), table))
}
