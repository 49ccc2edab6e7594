//! The rows of the catalog's relations. Those that are not named here have none.

use super::datum::{Datum, Row};
use super::model::{BTREE, CATALOG, Class, Constraint, HEAP, Model, PROCEDURES, PUBLIC};
use super::model::{PUBLIC_COMMENT, Rule};
use super::relations::{self, Relation};
use super::run::Runner;
use super::types::{BASES, CHAR, NAME, RECORD, Ty, UNKNOWN, VOID};
use crate::fault::Result;
use crate::settings;

/// Adds a row with these values, and defaults for its other columns.
macro_rules! row {
    ($rows:ident, $($name:ident: $value:expr),* $(,)?) => {
        $rows.add([$((stringify!($name), Datum::from($value))),*])?
    };
}

/// The one operator class that indexes have.
const OPERATOR_CLASS: u32 = 1978;

struct Rows<'r, 'a> {
    runner: &'r mut Runner<'a>,
    relation: &'r Relation,
    defaults: Vec<Datum>,
    all: Vec<Row>,
}

impl Rows<'_, '_> {
    fn add<const N: usize>(&mut self, values: [(&str, Datum); N]) -> Result<()> {
        let mut row = self.defaults.clone();
        for (name, value) in values {
            let at = self.relation.columns.iter().position(|column| column.name == name);
            row[at.expect("the relation has each column that is given")] = value;
        }
        self.all.push(self.runner.row(row)?);
        Ok(())
    }
}

impl Relation {
    pub fn rows(&self, runner: &mut Runner<'_>) -> Result<Vec<Row>> {
        let model = runner.model;
        let defaults = self.columns.iter().map(|column| {
            column.default.as_ref().map_or(Ok(Datum::Null), |it| Datum::parse(it, column.ty, model))
        });
        let defaults = defaults.collect::<Result<_, _>>()?;
        let mut rows = Rows { runner, relation: self, defaults, all: Vec::new() };
        let (out, mut classes) = (&mut rows, model.classes.values());
        match &*self.name {
            "pg_class" => classes.try_for_each(|it| class(out, model, it)),
            "pg_attribute" => classes.try_for_each(|it| attributes(out, it)),
            "pg_attrdef" => classes.try_for_each(|it| defaults_of(out, it)),
            "pg_index" => classes.try_for_each(|it| index(out, it)),
            "pg_sequence" => classes.try_for_each(|it| sequence(out, it)),
            "pg_constraint" => {
                model.constraints.values().try_for_each(|it| constraint(out, model, it))
            }
            "pg_depend" => dependencies(out, model),
            "pg_type" => types(out),
            name => others(out, model, name),
        }?;
        Ok(rows.all)
    }
}

fn numbers(columns: &[usize]) -> impl Iterator<Item = usize> {
    columns.iter().map(|at| at + 1)
}

fn class(out: &mut Rows<'_, '_>, model: &Model, class: &Class) -> Result<()> {
    let kind = class.kind();
    row!(out,
        oid: class.oid, relname: &*class.name, relnamespace: model.namespace(class),
        relowner: class.owner, relkind: kind, relnatts: class.columns.len(),
        relam: match kind { "r" => HEAP, "i" => BTREE, _ => 0 },
        relpersistence: if class.is_temporary { "t" } else { "p" },
        relhasindex: class.has_index, relchecks: class.checks, relhasrules: kind == "v",
        // PostgreSQL enforces foreign keys by triggers, so clients look for them only where those are.
        relhastriggers: class.is_linked,
        relreplident: if kind == "r" { "d" } else { "n" },
        reloptions: (!class.options.is_empty()).then(|| Datum::array(class.options.clone())),
    );
    Ok(())
}

fn attributes(out: &mut Rows<'_, '_>, class: &Class) -> Result<()> {
    for (number, column) in (1_usize..).zip(&class.columns) {
        let letters = column.ty.base().map_or("Aix", |base| base.letters);
        row!(out,
            attrelid: class.oid, attname: &*column.name, attnum: number, atttypid: column.ty.0,
            attlen: column.ty.length(), atttypmod: column.modifier, attalign: &letters[1..2],
            attbyval: (1..=8).contains(&column.ty.length()), attstorage: &letters[2..],
            attnotnull: column.not_null, atthasdef: column.default.is_some(),
            attidentity: column.identity, attcollation: column.ty.collation(),
        );
    }
    Ok(())
}

fn defaults_of(out: &mut Rows<'_, '_>, class: &Class) -> Result<()> {
    for (number, column) in (1_usize..).zip(&class.columns) {
        let Some((oid, text)) = &column.default else { continue };
        let model = out.runner.model;
        let text = match column.draws_on.and_then(|oid| model.classes.get(&oid)) {
            Some(it) => {
                format!("nextval('{}'::regclass)", model.shortest_name(it).replace('\'', "''"))
            }
            None => text.clone(),
        };
        row!(out, oid: *oid, adrelid: class.oid, adnum: number, adbin: text);
    }
    Ok(())
}

fn index(out: &mut Rows<'_, '_>, class: &Class) -> Result<()> {
    let Some(index) = &class.index else { return Ok(()) };
    let option = |at: usize| {
        let spelling = index.spellings.get(at).map_or("", String::as_str);
        let descends = spelling.contains(" DESC");
        let nulls_first =
            spelling.contains("NULLS FIRST") || descends && !spelling.contains("NULLS LAST");
        i32::from(descends) | i32::from(nulls_first) << 1
    };
    row!(out,
        indexrelid: class.oid, indrelid: index.table, indnatts: index.columns.len(),
        indnkeyatts: index.columns.len(), indisunique: index.is_unique,
        indisprimary: index.is_primary, indkey: Datum::vector(numbers(&index.columns)),
        indcollation: Datum::vector(class.columns.iter().map(|it| it.ty.collation())),
        indclass: Datum::vector(index.columns.iter().map(|_| OPERATOR_CLASS)),
        indoption: Datum::vector((0..index.columns.len()).map(option)),
    );
    Ok(())
}

fn sequence(out: &mut Rows<'_, '_>, class: &Class) -> Result<()> {
    let Some(it) = &class.sequence else { return Ok(()) };
    row!(out,
        seqrelid: class.oid, seqtypid: it.ty.0, seqstart: it.start, seqincrement: it.increment,
        seqmax: it.max, seqmin: it.min, seqcycle: it.cycle,
    );
    Ok(())
}

fn constraint(out: &mut Rows<'_, '_>, model: &Model, it: &Constraint) -> Result<()> {
    let (kind, to, condition) = match &it.rule {
        Rule::PrimaryKey => ("p", None, None),
        Rule::Unique => ("u", None, None),
        Rule::Check(condition) => ("c", None, Some(&**condition)),
        Rule::References(to) => ("f", Some(to), None),
    };
    row!(out,
        oid: it.oid, conname: &*it.name, connamespace: model.namespace(&model.classes[&it.table]),
        contype: kind, conrelid: it.table, conindid: it.index, connoinherit: kind != "c",
        conkey: Datum::array(numbers(&it.columns)), conbin: condition,
        condeferrable: to.is_some_and(|to| to.is_deferrable),
        condeferred: to.is_some_and(|to| to.is_deferred),
        confrelid: to.map_or(0, |to| to.table),
        confkey: to.map(|to| Datum::array(numbers(&to.columns))),
        confupdtype: to.map_or(" ", |to| to.on_update.0),
        confdeltype: to.map_or(" ", |to| to.on_delete.0),
        confmatchtype: to.map_or(" ", |_| "s"),
    );
    Ok(())
}

/// Those by which `pg_dump` orders what it writes, and clients find a column's sequence.
fn dependencies(out: &mut Rows<'_, '_>, model: &Model) -> Result<()> {
    let [classes, namespaces, defaults, constraints, rules] =
        ["pg_class", "pg_namespace", "pg_attrdef", "pg_constraint", "pg_rewrite"]
            .map(|name| relations::named(name).map_or(0, |it| it.oid));
    let mut add =
        |(class, oid): (u32, u32), (on_class, on, column): (u32, u32, usize), kind: &str| {
            row!(out,
                classid: class, objid: oid, refclassid: on_class, refobjid: on, refobjsubid: column,
                deptype: kind,
            );
            Result::<()>::Ok(())
        };
    for class in model.classes.values() {
        match &class.index {
            Some(index) => add((classes, class.oid), (classes, index.table, 0), "a")?,
            None => add((classes, class.oid), (namespaces, model.namespace(class), 0), "n")?,
        }
        for (number, column) in (1..).zip(&class.columns) {
            if let Some(sequence) = column.sequence {
                let kind = if column.identity.is_empty() { "a" } else { "i" };
                add((classes, sequence), (classes, class.oid, number), kind)?;
            }
            if let Some((oid, _)) = column.default {
                add((defaults, oid), (classes, class.oid, number), "a")?;
                column
                    .draws_on
                    .iter()
                    .try_for_each(|&it| add((defaults, oid), (classes, it, 0), "n"))?;
            }
        }
        // A view's rule has the view's own OID.
        class
            .reads
            .iter()
            .try_for_each(|&(it, _)| add((rules, class.oid), (classes, it, 0), "n"))?;
    }
    for each in model.constraints.values() {
        add((constraints, each.oid), (classes, each.table, 0), "a")?;
        if let Rule::References(to) = &each.rule {
            add((constraints, each.oid), (classes, to.table, 0), "n")?;
            add((constraints, each.oid), (classes, each.index, 0), "n")?;
        }
    }
    Ok(())
}

fn types(out: &mut Rows<'_, '_>) -> Result<()> {
    for base in BASES {
        let (ty, letters) = (base.ty, base.letters);
        let element = ty.element().or((ty == NAME).then_some(CHAR));
        row!(out,
            oid: ty.0, typname: base.name, typlen: base.length, typarray: base.array,
            typbyval: (1..=8).contains(&base.length), typelem: element.map_or(0, |it| it.0),
            typtype: if [UNKNOWN, RECORD, VOID].contains(&ty) { "p" } else { "b" },
            typcategory: &letters[..1], typalign: &letters[1..2], typstorage: &letters[2..],
            typcollation: ty.collation(), typdelim: ",",
        );
        if base.array != 0 {
            row!(out,
                oid: base.array, typname: format!("_{}", base.name), typelem: ty.0,
                typinput: PROCEDURES[0].0, typcollation: Ty(base.array).collation(), typdelim: ",",
            );
        }
    }
    Ok(())
}

fn others(out: &mut Rows<'_, '_>, model: &Model, name: &str) -> Result<()> {
    match name {
        "pg_namespace" => {
            // As in a new database, or else `pg_dump` would write a change.
            let usual = ["pg_database_owner=UC/pg_database_owner", "=U/pg_database_owner"];
            for (name, &(oid, owner)) in &model.namespaces {
                let privileges = (oid == PUBLIC).then(|| Datum::array(usual));
                row!(out, oid: oid, nspname: &**name, nspowner: owner, nspacl: privileges);
            }
        }
        "pg_description" => row!(out, objoid: PUBLIC, description: PUBLIC_COMMENT),
        "pg_roles" => {
            for (oid, name) in &model.roles {
                let is_user = *oid >= 16_384;
                row!(out, oid: *oid, rolname: &**name, rolsuper: name == "owner" && !is_user, rolcanlogin: is_user);
            }
        }
        "pg_database" => {
            let login = out.runner.login;
            row!(out, datname: &*login.database);
        }
        "pg_am" => {
            row!(out, oid: HEAP, amname: "heap", amhandler: PROCEDURES[1].0, amtype: "t");
            row!(out, oid: BTREE, amname: "btree", amhandler: PROCEDURES[2].0, amtype: "i");
        }
        "pg_opclass" => row!(out, oid: OPERATOR_CLASS, opcmethod: BTREE, opcnamespace: CATALOG),
        "pg_tablespace" => row!(out, spcname: "pg_default"),
        "pg_collation" => {
            row!(out, oid: 100, collname: "default", collprovider: "d");
            row!(out, oid: 950, collname: "C", collcollate: "C", collctype: "C");
        }
        "pg_rewrite" => {
            for view in model.classes.values().filter(|class| class.view.is_some()) {
                row!(out, oid: view.oid, ev_class: view.oid);
            }
        }
        "pg_settings" => {
            for (name, initial) in settings::initial() {
                let value = settings::show(out.runner.store, name)?;
                let source = if value == initial { "default" } else { "session" };
                row!(out, name: name, setting: value, source: source, boot_val: initial);
            }
        }
        _ => {}
    }
    Ok(())
}
