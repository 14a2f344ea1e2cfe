//! A report as tables, JSON or CSV.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
};

use serde_json::{Map, Value, json};

use super::sums::{Dimension, Sum};
use crate::{
    api::{Amounts, PODS, Text, is_in_bytes},
    cli::output,
};

/// Of each table. JSON and CSV have every row.
const MAX_ROWS: usize = 20;

pub type Groups = BTreeMap<Vec<String>, Sum>;

fn hours(seconds: f64) -> f64 {
    (seconds / 3600.0 * 1e6).round() / 1e6
}

fn shown_hours(seconds: f64) -> String {
    if seconds > 0.0 && hours(seconds) < 0.005 { "<0.01".into() } else { format!("{:.2}", hours(seconds)) }
}

/// The scarcest first: devices, then the processor, memory and storage, and pods last.
pub fn resources(total: &Sum) -> Vec<Text> {
    let names: BTreeSet<_> = total.failed.0.keys().chain(total.held.0.keys()).cloned().collect();
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|name| (!name.contains('/'), *name == PODS, *name != "cpu", *name != "memory"));
    names
}

pub fn table(out: &mut impl Write, by: &[Dimension], groups: &Groups, resources: &[Text]) -> std::io::Result<()> {
    let title = |name: &Text| format!("{}{}", name.to_uppercase(), if is_in_bytes(name) { "(GiB)" } else { "" });
    let counts = ["WORKLOADS", "FAILURES", "FREE-RETRIES", "LOST"].map(String::from);
    let header: Vec<_> =
        by.iter().map(|it| it.to_string().to_uppercase()).chain(counts).chain(resources.iter().map(title)).collect();
    let mut rows: Vec<_> = groups.iter().collect();
    let weight = |sum: &Sum| resources.iter().map(|name| sum.of_both(name)).collect::<Vec<_>>();
    rows.sort_by(|(_, a), (_, b)| weight(b).partial_cmp(&weight(a)).unwrap_or(std::cmp::Ordering::Equal));
    let mut lines = vec![header.join("\t")];
    for (values, sum) in rows.iter().take(MAX_ROWS) {
        let values = values.iter().map(|value| if value.is_empty() { "-".into() } else { value.clone() });
        let counts = [sum.workloads.len() as u64, sum.failures, sum.free_retries].map(|count| count.to_string());
        let mut lead: Vec<_> = values.chain(counts).collect();
        let parts = [("failed", &sum.failed), ("stuck", &sum.held)];
        let is_shown =
            |(how, amounts): &(&str, &Amounts)| !amounts.0.is_empty() || *how == "failed" && sum.held.0.is_empty();
        for (how, amounts) in parts.into_iter().filter(is_shown) {
            let cells = resources.iter().map(|name| shown_hours(amounts.get(name)));
            lines.push(lead.iter().cloned().chain([how.into()]).chain(cells).collect::<Vec<_>>().join("\t"));
            lead.iter_mut().for_each(String::clear);
        }
    }
    output::columns(out, lines)?;
    match rows.len().saturating_sub(MAX_ROWS) {
        0 => Ok(()),
        more => writeln!(out, "{more} more rows with -o csv"),
    }
}

pub fn amount_in_words(resource: &Text, seconds: f64) -> String {
    format!("{} {resource}{}", shown_hours(seconds), if is_in_bytes(resource) { " (GiB)" } else { "" })
}

pub fn in_hours(amounts: &Amounts) -> Map<String, Value> {
    amounts.0.iter().map(|(name, seconds)| (name.to_string(), json!(hours(*seconds)))).collect()
}

pub fn json_row(by: &[Dimension], values: &[String], sum: &Sum) -> Value {
    let mut row = json!({
        "workloads": sum.workloads.len(),
        "failures": sum.failures,
        "freeRetries": sum.free_retries,
        "failedAttemptHours": in_hours(&sum.failed),
        "heldWhileStuckHours": in_hours(&sum.held),
        "savedWorkloads": sum.saved.len(),
        "savableWorkloads": sum.savable.len(),
        "savableHours": in_hours(&sum.savable_time),
    });
    for (dimension, value) in by.iter().zip(values) {
        row[dimension.to_string()] = value.as_str().into();
    }
    row
}

/// A spreadsheet takes a cell that begins so for a formula.
pub fn as_text(cell: &str) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.into() }
}

pub fn csv(out: &mut impl Write, by: &[Dimension], groups: &Groups, resources: &[Text]) -> anyhow::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let counts = ["workloads", "failures", "freeRetries"].map(String::from);
    let of_resources =
        resources.iter().flat_map(|it| [format!("{it} failedAttemptHours"), format!("{it} heldWhileStuckHours")]);
    let rescues = ["savedWorkloads", "savableWorkloads"].map(String::from);
    let rescues = rescues.into_iter().chain(resources.iter().map(|it| format!("{it} savableHours")));
    let header = by.iter().map(Dimension::to_string).chain(counts).chain(of_resources).chain(rescues);
    writer.write_record(header.map(|it| as_text(&it)))?;
    for (values, sum) in groups {
        let counts = [sum.workloads.len() as u64, sum.failures, sum.free_retries].map(|count| count.to_string());
        let amounts =
            resources.iter().flat_map(|it| [sum.failed.get(it), sum.held.get(it)]).map(|it| hours(it).to_string());
        let rescues = [sum.saved.len(), sum.savable.len()].map(|count| count.to_string()).into_iter();
        let rescues = rescues.chain(resources.iter().map(|it| hours(sum.savable_time.get(it)).to_string()));
        writer.write_record(values.iter().map(|value| as_text(value)).chain(counts).chain(amounts).chain(rescues))?;
    }
    Ok(writer.flush()?)
}
