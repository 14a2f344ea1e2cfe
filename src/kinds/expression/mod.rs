//! The CEL expressions of a declaration.

mod checks;
mod cost;
#[cfg(test)]
mod tests;

use std::{
    cell::{Cell, OnceCell},
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock, OnceLock},
};

use cel::{
    Context, Env, ExecutionError, IdedExpr,
    common::{
        types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString},
        value::Val,
    },
};
use serde_json::Value;

use crate::{api::Text, json::Json};

/// The name under which an expression knows the workload.
const OBJECT: &str = "object";
const MAX_BYTES: usize = 2048;
/// The parser recurses on each operator of a chain, with large frames.
const PARSER_STACK_BYTES: usize = 256 << 20;
/// An error may quote a whole value.
const MAX_ERROR_BYTES: usize = 300;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    cost::declare(&mut environment).expect("no standard function has such a name");
    Arc::new(environment)
});

#[derive(Debug)]
pub struct Expression {
    /// The declaration's field, for errors.
    field: &'static str,
    source: String,
    /// Most clusters have few of the bundled kinds, so an expression is parsed when it is first needed.
    program: OnceLock<Result<IdedExpr, String>>,
}

impl Expression {
    pub fn new(field: &'static str, source: &str) -> Self {
        Self { field, source: source.into(), program: OnceLock::new() }
    }

    pub fn check(&self) -> Result<(), String> {
        self.program().map(drop)
    }

    fn program(&self) -> Result<&IdedExpr, String> {
        self.program.get_or_init(|| compile(&self.source)).as_ref().map_err(|why| self.error(why))
    }

    pub fn error(&self, why: &str) -> String {
        format!("spec.{}: {}", self.field, Text::abridge(why, MAX_ERROR_BYTES))
    }
}

fn compile(source: &str) -> Result<IdedExpr, String> {
    if source.len() > MAX_BYTES {
        return Err(format!("it is too long: {} bytes, and the limit is {MAX_BYTES}", source.len()));
    }
    if source.trim().is_empty() {
        return Err("it is empty".into());
    }
    let parse = || {
        let parsed = ENVIRONMENT.parser().max_recursion_depth(checks::MAX_DEPTH).parse(source);
        let mut program = parsed.map_err(|failure| match failure.errors.first() {
            Some(first) if first.msg.contains("Recursion limit") => checks::too_deep(),
            Some(first) => {
                format!("it is not valid CEL, at line {} column {}: {}", first.pos.0, first.pos.1, first.msg)
            }
            None => "it is not valid CEL".into(),
        })?;
        checks::check(&mut program)?;
        cost::meter(&mut program);
        Ok(program)
    };
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse);
        let parser = parser.map_err(|error| format!("the parser cannot be started: {error}"))?;
        parser.join().unwrap_or_else(|_| Err("it cannot be parsed".into()))
    })
}

/// One workload, for its kind's expressions to be evaluated on. They share one budget.
pub struct Evaluation<'a> {
    object: &'a Value,
    context: OnceCell<Context<'a, 'a>>,
    budget: Cell<usize>,
}

impl<'a> Evaluation<'a> {
    pub fn of(object: &'a Value) -> Self {
        Self { object, context: OnceCell::new(), budget: Cell::new(0) }
    }

    fn context(&self) -> &Context<'a, 'a> {
        self.context.get_or_init(|| {
            // `has(object.status.x)` should be false, and no error, before there is a status.
            let part = |name: &'static str| {
                let fields = self.object[name].entries().map(|(field, value)| (field.as_str(), value));
                (name, map(fields.filter(|(field, _)| *field != "managedFields")))
            };
            let parts = ["metadata", "spec", "status"].map(part);
            let fields = parts.into_iter().chain([("apiVersion", to_cel(&self.object["apiVersion"]))]);
            let object = CelMap::from(fields.map(|(name, part)| (name.into(), part)).collect::<HashMap<_, _>>());
            self.budget.set(cost::budget_for(&object));
            let mut context = Context::with_env(ENVIRONMENT.clone());
            context.add_variable_as_val(OBJECT, Box::new(object));
            context
        })
    }

    /// Null if there is no expression, or if it meets a missing field.
    pub fn value(&self, expression: Option<&Expression>) -> Result<Value, String> {
        let Some(expression) = expression else { return Ok(Value::Null) };
        let (program, context) = (expression.program()?, self.context());
        let result = cost::within(&self.budget, || catch_unwind(AssertUnwindSafe(|| context.resolve(program))));
        match result {
            None => Err(expression.error("it is too costly. Avoid a loop within a loop")),
            Some(Err(_)) => Err(expression.error("it cannot be evaluated")),
            Some(Ok(Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_)))) => Ok(Value::Null),
            Some(Ok(Err(error))) => Err(expression.error(&error.to_string())),
            Some(Ok(Ok(value))) => value.json().map_err(|_| expression.error("its result is not plain data")),
        }
    }

    /// `convert` gives `None` for a value that is not `wanted`.
    pub fn typed<T>(
        &self,
        expression: Option<&Expression>,
        wanted: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let value = self.value(expression)?;
        let Some(expression) = expression.filter(|_| !value.is_null()) else { return Ok(None) };
        convert(&value).map(Some).ok_or_else(|| expression.error(&format!("it has to give {wanted}, and gave {value}")))
    }

    pub fn flag(&self, expression: Option<&Expression>) -> Result<bool, String> {
        Ok(self.typed(expression, "true or false", Value::as_bool)?.unwrap_or(false))
    }

    pub fn text(&self, expression: Option<&Expression>) -> Result<Text, String> {
        Ok(self.typed(expression, "a string", |value| value.as_str().map(Text::from))?.unwrap_or_default())
    }
}

/// A null field is a missing one, as it is for the API server.
fn map<'a>(fields: impl Iterator<Item = (&'a str, &'a Value)>) -> Box<dyn Val + 'a> {
    let present = fields.filter(|(_, value)| !value.is_null());
    let fields: HashMap<CelMapKey, _> = present.map(|(name, value)| (name.into(), to_cel(value))).collect();
    Box::new(CelMap::from(fields))
}

/// The crate's own conversion would copy every string, and make an unsigned integer of every count.
fn to_cel(value: &Value) -> Box<dyn Val + '_> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => Box::new(CelInt::from(integer)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or_default())),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(to_cel).collect::<Vec<_>>())),
        Value::Object(fields) => map(fields.iter().map(|(name, value)| (name.as_str(), value))),
    }
}
