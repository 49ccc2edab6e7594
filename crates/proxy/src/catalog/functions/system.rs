//! Functions that tell of the session, and of the objects in the catalog.

use oubliette::internal;
use oubliette_protocol::SqlState;

use super::{Call, Function, function};
use crate::catalog::datum::{Datum, not_in_catalog};
use crate::catalog::model::{PUBLIC, PUBLIC_COMMENT};
use crate::catalog::types::{
    ACL, ANY, BOOL, CHAR, INT4, INT8, NAME, NAMES, NODE_TREE, OID, RECORD,
};
use crate::catalog::types::{REGCLASS, REGNAMESPACE, REGROLE, REGTYPE, TEXT, TEXTS, Ty, VOID};
use crate::fault::{Fault, Result};
use crate::settings::{self, SERVER_VERSION};

const NULL: super::Body = |_| Ok(Datum::Null);
const TRUE: super::Body = |_| Ok(true.into());

pub static FUNCTIONS: &[Function] = &[
    function("version", &[], TEXT, |_| Ok(format!("PostgreSQL {SERVER_VERSION}").into())),
    function("current_user session_user current_role user", &[], NAME, |it| {
        Ok((*it.runner.login.user).into())
    }),
    function("current_database current_catalog", &[], NAME, |it| {
        Ok((*it.runner.login.database).into())
    }),
    function("current_schema", &[], NAME, |it| Ok(it.runner.model.path.first().cloned().into()))
        .of_model(),
    function("current_schemas", &[BOOL], NAMES, |it| {
        let path = it.runner.model.path.iter().map(String::as_str);
        let is_implied = it.is_true(0) && !path.clone().any(|it| it == "pg_catalog");
        Ok(Datum::array(is_implied.then_some("pg_catalog").into_iter().chain(path)))
    })
    .of_model(),
    function("pg_backend_pid", &[], INT4, |it| Ok(it.runner.login.process.into())),
    function("pg_is_in_recovery", &[], BOOL, |_| Ok(false.into())),
    // No session can take one.
    function("pg_advisory_unlock_all", &[], VOID, |_| Ok("".into())),
    function("current_setting", &[TEXT, BOOL], TEXT, |it| {
        match settings::show(it.runner.store, it.text(0)) {
            Err(_) if it.is_true(1) => Ok(Datum::Null),
            shown => Ok(shown?.into()),
        }
    })
    .counting(1, 2),
    function("set_config", &[TEXT, TEXT, BOOL], TEXT, |it| {
        let value = (!it.values[1].is_null()).then(|| it.text(1));
        if it.is_true(2) {
            // The change then lasts until the statement ends, at the least.
            internal::imply_transaction(it.runner.store);
        }
        settings::assign(it.runner.store, it.text(0), value, it.is_true(2))?;
        Ok(settings::show(it.runner.store, it.text(0))?.into())
    })
    .taking_nulls(),
    function("getdatabaseencoding pg_client_encoding", &[], NAME, |_| Ok("UTF8".into())),
    function("pg_encoding_to_char", &[INT4], NAME, |it| {
        Ok(if it.integer(0) == 6 { "UTF8" } else { "" }.into())
    }),
    function("pg_char_to_encoding", &[NAME], INT4, |it| {
        Ok(if it.text(0) == "UTF8" { 6 } else { -1 }.into())
    }),
    function("pg_get_keywords", &[], RECORD, |_| {
        Ok(Datum::array(oubliette_sql::keywords().map(|(word, code)| Datum::array([word, code]))))
    })
    .giving_set(&[("word", TEXT), ("catcode", CHAR)]),
    function("pg_typeof", &[ANY], REGTYPE, |it| Ok(it.expr.arguments[0].ty.0.into()))
        .taking_nulls(),
    function("to_regclass", &[TEXT], REGCLASS, find).of_model(),
    function("to_regtype", &[TEXT], REGTYPE, find),
    function("to_regnamespace", &[TEXT], REGNAMESPACE, find).of_model(),
    function("to_regrole", &[TEXT], REGROLE, find).of_model(),
    function("format_type", &[OID, INT4], TEXT, |it| {
        let modifier = it.values[1].integer().unwrap_or(-1);
        Ok(it.values[0].integer().map(|oid| Ty(oid as u32).formatted(modifier)).into())
    })
    .taking_nulls(),
    function("pg_get_userbyid", &[OID], NAME, |it| {
        let name = it.runner.model.roles.get(&it.oid()).cloned();
        Ok(name.unwrap_or_else(|| format!("unknown (OID={})", it.oid())).into())
    })
    .of_model(),
    function("pg_table_is_visible", &[OID], BOOL, |it| {
        let model = it.runner.model;
        Ok(model.classes.get(&it.oid()).map(|class| model.is_visible(class)).into())
    })
    .of_model(),
    function(
        "pg_type_is_visible pg_collation_is_visible pg_function_is_visible pg_operator_is_visible \
         pg_opclass_is_visible pg_opfamily_is_visible pg_conversion_is_visible \
         pg_statistics_obj_is_visible pg_ts_config_is_visible pg_ts_dict_is_visible \
         pg_ts_parser_is_visible pg_ts_template_is_visible",
        &[OID],
        BOOL,
        TRUE,
    ),
    function("pg_get_expr", &[NODE_TREE, OID, BOOL], TEXT, |it| Ok(it.values[0].clone()))
        .counting(2, 3),
    function("pg_get_constraintdef", &[OID, BOOL], TEXT, |it| {
        let model = it.runner.model;
        Ok(model.constraints.get(&it.oid()).map(|each| model.constraint_definition(each)).into())
    })
    .counting(1, 2)
    .of_model(),
    function("pg_get_indexdef", &[OID, INT4, BOOL], TEXT, |it| {
        let model = it.runner.model;
        let Some(class) = model.classes.get(&it.oid()) else { return Ok(Datum::Null) };
        Ok(match usize::try_from(it.integer(1) - 1) {
            Ok(at) => class.columns.get(at).map(|it| oubliette_sql::quote_ident(&it.name)).into(),
            Err(_) => model.index_definition(class, it.is_true(2)).into(),
        })
    })
    .counting(1, 3)
    .of_model(),
    function("pg_get_viewdef", &[REGCLASS, ANY], TEXT, |it| {
        let model = it.runner.model;
        Ok(model.classes.get(&it.oid()).and_then(|class| model.view_definition(class)).into())
    })
    .counting(1, 2)
    .of_model(),
    function("pg_get_serial_sequence", &[REGCLASS, TEXT], TEXT, |it| {
        let model = it.runner.model;
        let mut columns = model.classes.get(&it.oid()).into_iter().flat_map(|class| &class.columns);
        let column = columns.find(|column| column.name == it.text(1));
        let sequence = column.and_then(|column| model.classes.get(&column.sequence?));
        Ok(sequence.map(|class| class.qualified()).into())
    })
    .of_model(),
    function("obj_description", &[OID, NAME], TEXT, |it| {
        Ok((it.oid() == PUBLIC).then_some(PUBLIC_COMMENT).into())
    })
    .counting(1, 2),
    function("col_description shobj_description", &[OID, ANY], TEXT, NULL),
    // The store has no such objects.
    function(
        "pg_get_triggerdef pg_get_ruledef pg_get_partkeydef pg_get_statisticsobjdef \
         pg_get_statisticsobjdef_columns pg_get_functiondef pg_get_function_result \
         pg_get_function_arguments pg_get_function_identity_arguments pg_get_function_sqlbody",
        &[OID, BOOL],
        TEXT,
        NULL,
    )
    .counting(1, 2),
    function("pg_partition_ancestors", &[REGCLASS], REGCLASS, NULL).giving_set(&[]),
    function("pg_available_extensions", &[], RECORD, NULL).giving_set(&[
        ("name", NAME),
        ("default_version", TEXT),
        ("comment", TEXT),
    ]),
    function("pg_options_to_table", &[TEXTS], RECORD, |it| {
        let pairs = it.values[0].elements().iter().filter_map(|it| it.as_str().split_once('='));
        Ok(Datum::array(pairs.map(|(name, value)| Datum::array([name, value]))))
    })
    .giving_set(&[("option_name", TEXT), ("option_value", TEXT)]),
    function("pg_relation_is_publishable", &[REGCLASS], BOOL, |_| Ok(false.into())),
    function("pg_tablespace_location", &[OID], TEXT, |_| Ok("".into())),
    // Only the store's owner is told sizes.
    function(
        "pg_table_size pg_relation_size pg_total_relation_size pg_indexes_size",
        &[REGCLASS],
        INT8,
        NULL,
    ),
    function("pg_database_size pg_tablespace_size", &[ANY], INT8, NULL),
    function("pg_size_pretty", &[INT8], TEXT, |_| {
        Err(not_in_catalog("pg_size_pretty of a number").into())
    }),
    function("has_database_privilege", &[ANY, TEXT], BOOL, |it| holds_for_all(it, "connect")),
    function("has_schema_privilege", &[ANY, TEXT], BOOL, |it| holds_for_all(it, "usage")),
    function("pg_has_role", &[ANY, TEXT], BOOL, |it| {
        let role = it.runner.model.roles.get(&it.oid()).map_or(it.text(0), String::as_str);
        Ok((role == it.runner.login.user).into())
    })
    .of_model(),
    function("acldefault", &[CHAR, OID], ACL, default_privileges).of_model(),
];

fn find(call: &mut Call<'_, '_>) -> Result<Datum> {
    Ok(call.runner.model.find(call.expr.ty, call.text(0)).ok().into())
}

/// The store keeps grants secret, so only what every user has can be told.
fn holds_for_all(call: &Call<'_, '_>, privilege: &str) -> Result<Datum> {
    match call.text(1).eq_ignore_ascii_case(privilege) {
        true => Ok(true.into()),
        false => Err(not_in_catalog("asking after this privilege").into()),
    }
}

fn default_privileges(call: &mut Call<'_, '_>) -> Result<Datum> {
    let (everyone, own) = match call.text(0) {
        "r" => ("", "arwdDxt"),
        "s" => ("", "rwU"),
        "n" => ("", "UC"),
        "d" => ("Tc", "CTc"),
        "T" | "l" => ("U", "U"),
        _ => {
            return Err(Fault::new(SqlState::INVALID_PARAMETER, "there is no such kind of object"));
        }
    };
    let owner = call.runner.model.name_of(REGROLE, call.integer(1) as u32);
    let public = (!everyone.is_empty()).then(|| format!("={everyone}/{owner}"));
    Ok(Datum::array(public.into_iter().chain([format!("{owner}={own}/{owner}")])))
}
