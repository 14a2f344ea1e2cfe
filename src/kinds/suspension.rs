//! Who holds a workload's `suspend`, as its `managedFields` and its last applied manifest tell.

use serde_json::{Value, json};

use super::Adapter;
use crate::{
    api::{Time, names},
    json::Json,
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == names::COMPONENT && entry["subresource"].str().is_empty()
}

impl Adapter {
    /// Whether someone else has also suspended a workload that we suspended. Only `managedFields` show that, since
    /// `suspend` was already true.
    pub(super) fn was_suspended_again(&self, object: &Value, suspended_at: Time) -> bool {
        let Some(suspend) = &self.actions.suspend else { return false };
        let applied = serde_json::from_str(object["metadata"]["annotations"][LAST_APPLIED].str()).unwrap_or_default();
        let (applied_suspends, paths) = (suspend.found_in(&applied).is_some(), suspend.paths());
        object["metadata"]["managedFields"].items().iter().filter(|entry| !is_ours(entry)).any(|entry| {
            let fields = &entry["fieldsV1"];
            // Our write took the field from all its earlier managers.
            let manages =
                |path: &Vec<&str>| path.iter().fold(fields, |it, field| &it[format!("f:{field}")]).is_object();
            let has_applied = fields["f:metadata"]["f:annotations"][format!("f:{LAST_APPLIED}")].is_object();
            paths.iter().all(manages) || has_applied && applied_suspends && entry["time"].time() >= suspended_at
        })
    }

    /// What stands for the pod templates of a kind that declares none.
    pub(super) fn spec_without_suspension(&self, object: &Value) -> Value {
        let mut rest = json!({"spec": object["spec"]});
        let patches = [&self.actions.suspend, &self.actions.resume].into_iter().flatten();
        for path in patches.flat_map(|patch| patch.paths()) {
            json_patch::merge(&mut rest, &path.iter().rfold(Value::Null, |inner, field| json!({*field: inner})));
        }
        rest["spec"].take()
    }
}

/// The merge patch with which we stop being the manager of `suspend`, so that no server-side apply conflicts with us.
/// `None` if we manage nothing in the spec.
pub fn disown_patch(object: &Value) -> Option<Value> {
    let mut entries = object["metadata"]["managedFields"].items().to_vec();
    let ours = entries.iter_mut().filter(|entry| is_ours(entry));
    let removed = ours.filter_map(|entry| entry.get_mut("fieldsV1")?.as_object_mut()?.remove("f:spec")).count();
    (removed > 0).then(|| json!({"metadata": {"managedFields": entries}}))
}
