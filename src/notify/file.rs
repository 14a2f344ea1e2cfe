//! The file of `--receivers`. It holds addresses, which are secrets, so no error quotes a value from it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{anyhow, bail, ensure};
use reqwest::Url;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{api::Text, json::Json};

const MAX_RECEIVERS: usize = 256;
const MAX_BYTES: u64 = 1 << 20;
const FIELDS: [&str; 6] = ["name", "type", "url", "urlFile", "namespaces", "includeOutput"];
const ALERTS_PATH: &str = "/api/v2/alerts";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum ReceiverType {
    Slack,
    Alertmanager,
    #[serde(rename = "JSON")]
    Json,
}

pub struct Receiver {
    pub name: Text,
    pub r#type: ReceiverType,
    pub namespaces: Option<Vec<Text>>,
    pub include_output: bool,
    address: Address,
}

enum Address {
    Given(String),
    /// It is read for each request, so that a Secret can be rotated.
    InFile(PathBuf),
}

impl Receiver {
    /// An error names the field.
    pub(super) fn address(&self) -> Result<Url, String> {
        let (field, text) = match &self.address {
            Address::Given(text) => ("url", text.clone()),
            Address::InFile(path) => ("urlFile", text_of(path).map_err(|error| format!("urlFile: {error}"))?),
        };
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or(format!("{field}: expected an address that begins with https:// or http://"))?;
        let base = url.path().trim_end_matches('/').trim_end_matches(ALERTS_PATH).to_owned();
        if self.r#type == ReceiverType::Alertmanager {
            url.set_path(&format!("{base}{ALERTS_PATH}"));
        }
        Ok(url)
    }
}

fn text_of(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::io::Read::take(std::fs::File::open(path)?, MAX_BYTES + 1), &mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 1 MiB");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Receiver>> {
    parse(&text_of(path)?)
}

fn parse(text: &str) -> anyhow::Result<Vec<Receiver>> {
    let document: Value = serde_saphyr::from_str(text).map_err(|error| match error.location() {
        Some(place) => anyhow!("it is not valid YAML at line {}, column {}", place.line(), place.column()),
        None => anyhow!("it is not valid YAML"),
    })?;
    ensure!(document.is_array() || document.is_null(), "expected a list of receivers");
    ensure!(document.items().len() <= MAX_RECEIVERS, "at most {MAX_RECEIVERS} receivers are allowed");
    let (mut receivers, mut names) = (Vec::new(), HashSet::new());
    for (at, entry) in document.items().iter().enumerate() {
        ensure!(entry.is_object(), "receivers[{at}]: expected a name, a type and a url");
        let receiver = receiver(entry).map_err(|error| anyhow!("receivers[{at}].{error}"))?;
        ensure!(names.insert(receiver.name.clone()), "receivers[{at}].name: an earlier receiver has it");
        receivers.push(receiver);
    }
    Ok(receivers)
}

fn field<T: DeserializeOwned>(entry: &Value, name: &str, expected: &str) -> anyhow::Result<T> {
    T::deserialize(&entry[name]).map_err(|_| anyhow!("{name}: expected {expected}"))
}

fn is_name(text: &str) -> bool {
    (1..=63).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

fn receiver(entry: &Value) -> anyhow::Result<Receiver> {
    if let Some((name, _)) = entry.entries().find(|(name, _)| !FIELDS.contains(&name.as_str())) {
        bail!(
            "{}: there is no such field: expected one of {}",
            if is_name(name) { name } else { "?" },
            FIELDS.join(", ")
        );
    }
    ensure!(is_name(entry["name"].str()), "name: expected up to 63 letters, digits, - and _");
    let namespaces: Option<Vec<Text>> = field(entry, "namespaces", "a list of names")?;
    ensure!(namespaces.as_ref().is_none_or(|all| !all.is_empty()), "namespaces: it is empty. Leave it out for all");
    ensure!(namespaces.iter().flatten().all(|name| is_name(name)), "namespaces: expected the names of namespaces");
    let receiver = Receiver {
        name: entry["name"].text(),
        r#type: field(entry, "type", "Slack, Alertmanager or JSON")?,
        namespaces,
        include_output: field::<Option<bool>>(entry, "includeOutput", "true or false")?.unwrap_or(false),
        address: match (field(entry, "url", "an address")?, field(entry, "urlFile", "a path")?) {
            (Some(url), None) => Address::Given(url),
            (None, Some(path)) => Address::InFile(path),
            _ => bail!("url: give either that or urlFile"),
        },
    };
    receiver.address().map_err(anyhow::Error::msg)?;
    Ok(receiver)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_file_is_refused_with_its_field_and_never_with_an_address() {
        let rows = [
            ("{name: a, type: Slack, url: 'https://secret.example'}", "expected a list"),
            ("- https://secret.example", "receivers[0]: expected"),
            ("- {name: a, type: Slack, url: 'https://secret.example'", "not valid YAML at line 1"),
            ("- {name: a, type: 'https://secret.example'}", "receivers[0].type: expected Slack"),
            ("- {name: a, type: Slack, 'url:https://secret.example'}", "receivers[0].?: there is no such field"),
            ("- {name: a, type: Slack, uri: 'https://secret.example'}", "receivers[0].uri: there is no such field"),
            ("- {name: a, type: Slack}", "receivers[0].url: give either"),
            ("- {name: a, type: Slack, url: secret.example/hook}", "receivers[0].url: expected an address"),
            ("- {name: a, type: Slack, urlFile: 'https://secret.example'}", "receivers[0].urlFile: No such file"),
            ("- {type: Slack, url: 'https://secret.example'}", "receivers[0].name"),
            ("- {name: a, type: JSON, url: 'http://secret', namespaces: ml}", "receivers[0].namespaces"),
            ("- {name: a, type: JSON, url: 'http://secret', namespaces: []}", "receivers[0].namespaces: it is empty"),
            ("- {name: a, type: JSON, url: 'http://secret', includeOutput: 1}", "receivers[0].includeOutput"),
            (
                "- {name: a, type: JSON, url: 'http://secret'}\n- {name: a, type: JSON, url: 'http://secret'}",
                "[1].name",
            ),
        ];
        for (text, expected) in rows {
            let error = parse(text).err().expect(text).to_string();
            assert!(error.contains(expected) && !error.contains("secret"), "{text}: {error}");
        }
    }

    #[test]
    fn an_alertmanager_is_named_with_or_without_the_path_of_its_api() {
        for url in ["http://am:9093/under", "http://am:9093/under/", "http://am:9093/under/api/v2/alerts"] {
            let receivers = parse(&format!("- {{name: a, type: Alertmanager, url: '{url}'}}")).unwrap();
            assert_eq!(receivers[0].address().unwrap().as_str(), "http://am:9093/under/api/v2/alerts");
        }
    }
}
