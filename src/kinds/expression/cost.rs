//! Bounds the time and the memory that an expression takes, which the interpreter does not.
//!
//! Calls of our own are put around the values that an expression works with. Each charges its value's size to a budget
//! that grows with the workload, so evaluating stays within a constant factor of parsing.

use std::cell::Cell;

use cel::{
    DeclarationError, Env, ExecutionError, IdedExpr,
    common::{
        ast::{CallExpr, Expr, operators},
        types::{CelBytes, CelList, CelMap, CelOptional, CelString, DYN_TYPE},
        value::{CowVal, Val},
    },
};

use super::checks::parts;

const BASE_BUDGET: usize = 10_000;
const BUDGET_PER_VALUE: usize = 50;
/// Text of this length costs as much as one more value.
const BYTES_PER_VALUE: usize = 64;
/// A pattern is compiled at each call.
const COST_OF_PATTERN: usize = 200;

// No expression can spell these names.
const CHARGE: &str = "@charge";
const CHARGE_PATTERN: &str = "@chargePattern";
const CHARGE_RANGE: &str = "@chargeRange";

thread_local! {
    /// What is left to the running expression, or `None` once it has overspent. A function of ours gets no context.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    environment.add_overload(CHARGE, CHARGE, vec![DYN_TYPE], charge)?;
    environment.add_overload(CHARGE_PATTERN, CHARGE_PATTERN, vec![DYN_TYPE], charge_pattern)?;
    environment.add_overload(CHARGE_RANGE, CHARGE_RANGE, vec![DYN_TYPE], charge_range)
}

pub fn budget_for(object: &dyn Val) -> usize {
    BASE_BUDGET + BUDGET_PER_VALUE * size(object)
}

/// `None` if it overspends, even where `||` or `exists` has swallowed that error.
pub fn within<T>(budget: &Cell<usize>, evaluate: impl FnOnce() -> T) -> Option<T> {
    LEFT.set(Some(budget.get()));
    let result = evaluate();
    budget.set(LEFT.take()?);
    Some(result)
}

fn size(value: &dyn Val) -> usize {
    let within = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / BYTES_PER_VALUE
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, value)| size(key.inner()) + size(&**value)).sum()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| size(&**item)).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.option().map_or(0, size)
    } else {
        value.downcast_ref::<CelBytes>().map_or(0, |bytes| bytes.inner().len() / BYTES_PER_VALUE)
    };
    1 + within
}

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

fn spend<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>, cost: impl FnOnce(&dyn Val) -> usize) -> Outcome<'b, 'v> {
    let value = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    LEFT.set(LEFT.get().and_then(|left| left.checked_sub(cost(value.as_ref()))));
    LEFT.get().map(|_| value).ok_or_else(|| ExecutionError::function_error(CHARGE, "the budget is spent"))
}

fn charge<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    spend(arguments, size)
}

fn charge_pattern<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    spend(arguments, |pattern| COST_OF_PATTERN * size(pattern))
}

/// It also sorts a map's keys, which otherwise come in another order each time, and would keep changing a guard.
fn charge_range<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    if let Some(range) = arguments.first_mut()
        && let Some(map) = range.downcast_ref::<CelMap>()
    {
        let mut keys: Vec<_> = map.inner().keys().collect();
        keys.sort();
        let keys: Vec<_> = keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect();
        *range = CowVal::owned(CelList::from(keys));
    }
    charge(arguments)
}

/// Puts the charges into an expression.
pub fn meter(expression: &mut IdedExpr) {
    meter_parts(expression);
    if !builds_on_accumulator(expression) {
        wrap(expression, CHARGE);
    }
}

fn meter_parts(expression: &mut IdedExpr) {
    match &mut expression.expr {
        Expr::Select(select) => meter_container(&mut select.operand),
        Expr::Call(call) if is_look_up(call) => {
            if let [container, key] = &mut call.args[..] {
                meter_container(container);
                meter(key);
            }
        }
        Expr::Call(call) if call.func_name == "matches" => {
            call.target.as_deref_mut().into_iter().chain(&mut call.args).for_each(meter);
            call.args.last_mut().into_iter().for_each(|pattern| wrap(pattern, CHARGE_PATTERN));
        }
        // The interpreter appends in place only while `map` and `filter` keep the shape that it gave them.
        Expr::Call(call) if call.func_name == operators::ADD && call.args.first().is_some_and(is_accumulator) => {
            call.args.iter_mut().for_each(meter_parts);
        }
        Expr::Comprehension(each) => {
            meter_container(&mut each.iter_range);
            wrap(&mut each.iter_range, CHARGE_RANGE);
            meter(&mut each.loop_step);
            // `exists` and `all` go on after an error in a step, but not after one in their condition.
            if !matches!(each.loop_cond.expr, Expr::Literal(_)) {
                wrap(&mut each.loop_cond, CHARGE);
            }
        }
        _ => parts(expression).into_iter().for_each(meter),
    }
}

/// What is only looked into is not copied, so a path through the object is free until its end.
fn meter_container(expression: &mut IdedExpr) {
    match &expression.expr {
        Expr::Ident(_) | Expr::Select(_) => meter_parts(expression),
        Expr::Call(call) if call.func_name == operators::INDEX => meter_parts(expression),
        _ => meter(expression),
    }
}

fn is_look_up(call: &CallExpr) -> bool {
    [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&call.func_name.as_str())
}

fn is_accumulator(expression: &IdedExpr) -> bool {
    matches!(&expression.expr, Expr::Ident(name) if name.starts_with('@'))
}

/// Whether it is the part of a loop that a macro wrote. What that gathers has been charged piece by piece.
fn builds_on_accumulator(expression: &IdedExpr) -> bool {
    is_accumulator(expression) || matches!(&expression.expr, Expr::Call(call) if call.args.iter().any(is_accumulator))
}

fn wrap(expression: &mut IdedExpr, function: &str) {
    let inner = IdedExpr { id: expression.id, expr: std::mem::take(&mut expression.expr) };
    expression.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args: vec![inner] });
}
