//! The mistakes that show in a parsed expression, before there is any workload to try it on.

use cel::{
    IdedExpr,
    common::ast::{EntryExpr, Expr},
};

use super::OBJECT;

/// The interpreter recurses on each level.
pub const MAX_DEPTH: u16 = 32;
const FUNCTIONS: &[&str] = &[
    "bool",
    "contains",
    "double",
    "dyn",
    "endsWith",
    "hasValue",
    "int",
    "matches",
    "or",
    "orValue",
    "size",
    "startsWith",
    "string",
    "uint",
    "value",
];

pub fn too_deep() -> String {
    format!("it is nested over {MAX_DEPTH} levels deep")
}

pub fn check(expression: &mut IdedExpr) -> Result<(), String> {
    check_within(expression, &mut vec![OBJECT.into()], 0)
}

fn check_within(expression: &mut IdedExpr, variables: &mut Vec<String>, depth: u16) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let outer_variables = variables.len();
    match &expression.expr {
        Expr::Ident(name) if !variables.contains(name) => {
            return Err(format!(
                "there is no variable \"{name}\". The workload is \"{OBJECT}\", and a string needs quotes"
            ));
        }
        Expr::Call(call) if is_function(&call.func_name) && !FUNCTIONS.contains(&call.func_name.as_str()) => {
            return Err(format!("there is no function \"{}\"", call.func_name));
        }
        Expr::Struct(_) | Expr::Unspecified => return Err("it holds something that is not supported".into()),
        Expr::Comprehension(each) => variables.extend([each.iter_var.clone(), each.accu_var.clone()]),
        _ => {}
    }
    for part in parts(expression) {
        check_within(part, variables, depth + 1)?;
    }
    variables.truncate(outer_variables);
    Ok(())
}

/// The parser makes calls of operators too, with names such as `_+_`.
fn is_function(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
}

/// The expressions that this one is made of.
pub fn parts(expression: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut expression.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(each) => {
            vec![&mut each.iter_range, &mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().filter_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => Some([&mut entry.key, &mut entry.value]),
                EntryExpr::StructField(_) => None,
            });
            entries.flatten().collect()
        }
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}
