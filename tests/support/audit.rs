//! What ServiceAccounts have asked of the API server, from its audit log.

use std::fmt;

use jiff::Timestamp;
use serde_json::Value;

use super::{Cluster, Login, credential_of, text};

#[derive(Debug)]
pub struct Request {
    pub verb: String,
    /// With its subresource, as in `jobs/status`.
    pub resource: String,
    pub name: String,
    pub code: u64,
    pub received: Timestamp,
    /// With its query.
    pub uri: String,
    credential: String,
}

impl Request {
    fn read(entry: &Value) -> Self {
        let about = &entry["objectRef"];
        let resource = format!("{}/{}", text(&about["resource"]), text(&about["subresource"]));
        Self {
            verb: text(&entry["verb"]).into(),
            resource: resource.trim_end_matches('/').into(),
            name: text(&about["name"]).into(),
            code: entry["responseStatus"]["code"].as_u64().unwrap_or_default(),
            received: text(&entry["requestReceivedTimestamp"]).parse().unwrap(),
            uri: text(&entry["requestURI"]).into(),
            credential: credential_of(&entry["user"]),
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} {} {}", self.verb, self.resource, self.name, self.code)
    }
}

/// Leases are left out, since they are renewed whether or not anything happens. A dry run writes nothing.
fn writes_among(mut requests: Vec<Request>) -> Vec<String> {
    requests.retain(|request| matches!(request.verb.as_str(), "create" | "update" | "patch" | "delete"));
    requests.retain(|request| request.resource != "leases" && !request.uri.contains("dryRun="));
    requests.iter().map(Request::to_string).collect()
}

impl Cluster {
    /// In the order in which they were answered. A watch appears when it has ended.
    fn requests(&self) -> Vec<Request> {
        let mut logs: Vec<_> = std::fs::read_dir(&self.dir).unwrap().map(|entry| entry.unwrap().path()).collect();
        logs.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        logs.sort();
        let log: String = logs.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
        // The last line may be half written.
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).map(|entry| Request::read(&entry)).collect()
    }

    pub fn requests_by(&self, login: &Login) -> Vec<Request> {
        let mut requests = self.requests();
        requests.retain(|request| request.credential == login.credential);
        requests
    }

    /// Every ServiceAccount's writes, as `verb resource name code`.
    pub fn writes(&self) -> Vec<String> {
        writes_among(self.requests())
    }

    pub fn writes_by(&self, login: &Login) -> Vec<String> {
        writes_among(self.requests_by(login))
    }
}
