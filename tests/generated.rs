//! Files that are generated must not drift from their sources. `UPDATE=1 cargo test --test generated` rewrites them.

#[path = "support/mod.rs"]
mod support;

use std::{fmt::Write, fs, process::Command};

use serde_json::Value;
use support::*;

fn assert_current(path: &str, expected: &str) {
    if std::env::var_os("UPDATE").is_some() {
        fs::write(path, expected).unwrap();
    }
    assert!(
        fs::read_to_string(path).is_ok_and(|found| found == expected),
        "{path} has drifted. Run: UPDATE=1 cargo test --test generated"
    );
}

fn describe(schema: &Value, path: &str, page: &mut String) {
    for (field, inner) in schema["properties"].as_object().into_iter().flatten() {
        let element = if inner["type"] == "array" { &inner["items"] } else { inner };
        let choices = items(&element["enum"])
            .iter()
            .filter_map(Value::as_str)
            .map(|choice| format!("`{choice}`"))
            .collect::<Vec<_>>()
            .join(", ");
        let mut kind = if choices.is_empty() {
            text(element.get("format").filter(|format| *format == "date-time").unwrap_or(&element["type"])).into()
        } else {
            choices
        };
        let mut path = format!("{path}{field}");
        if inner["type"] == "array" {
            kind = format!(
                "list{} of {kind}",
                inner["maxItems"].as_u64().map(|max| format!(" (at most {max})")).unwrap_or_default()
            );
            path += "[]";
        }
        let required = if items(&schema["required"]).contains(&field.as_str().into()) && path.starts_with("spec.") {
            "Required. "
        } else {
            ""
        };
        let default = inner
            .get("default")
            .filter(|_| path.starts_with("spec."))
            .map(|value| format!(" Default: `{value}`."))
            .unwrap_or_default();
        if path.contains('.') {
            writeln!(page, "| `{path}` | {kind} | {required}{}{default} |", text(&inner["description"])).unwrap();
        }
        // These are standard, private, or told elsewhere on the page.
        if !["conditions", "memory", "namespaceSelector"].contains(&field.as_str())
            && !path.ends_with("[].decision")
            && !path.ends_with("deployment.selector")
        {
            describe(element, &format!("{path}."), page);
        }
    }
}

fn reference(crds: &[Value]) -> String {
    let mut page = "# API reference\n\nGenerated from the CRDs. The two policies are in `jobwarden.dev/v1alpha2`, and the other kinds in\n`jobwarden.dev/v1alpha1`. Durations are Go's, such as `90s` or `1h30m`, and may begin with days, as `7d` does.\n".to_owned();
    let mut told: Vec<String> = Vec::new();
    for kind in
        ["JobPolicy", "ClusterJobPolicy", "JobGuard", "NodeGuard", "OperatorProbe", "RunnerPool", "WorkloadKind"]
    {
        let spec = &crds.iter().find(|crd| crd["spec"]["names"]["kind"] == kind).unwrap()["spec"];
        let (schema, mut rows) = (&spec["versions"][0]["schema"]["openAPIV3Schema"], String::new());
        describe(schema, "", &mut rows);
        let is_shared = |row: &&str| {
            told.iter().any(|known| known == row) && (kind == "ClusterJobPolicy" || row.starts_with("| `spec.rules[]."))
        };
        let own: Vec<_> = rows.lines().filter(|row| !is_shared(row)).collect();
        let rest =
            if own.len() < rows.lines().count() { " Fields that it shares with JobPolicy are told there." } else { "" };
        let about = format!("{} Scope: {}.{rest}", text(&schema["description"]), text(&spec["scope"]));
        writeln!(page, "\n## {kind}\n\n{about}\n\n| Field | Type | Meaning |\n|---|---|---|\n{}", own.join("\n"))
            .unwrap();
        told.extend(rows.lines().map(String::from));
    }
    page
}

#[test]
fn the_crds_the_charts_copies_the_manifests_and_the_reference_follow_their_sources() {
    let printed = attempt(Command::new(JOBWARDEN).arg("crds"), "").unwrap();
    let crds = documents(&printed);
    for (crd, yaml) in crds.iter().zip(printed.split("---\n").skip(1)) {
        assert_current(&format!("crds/{}.yaml", text(&crd["spec"]["names"]["plural"])), &format!("---\n{yaml}"));
    }
    assert_eq!(fs::read_dir("crds").unwrap().count(), crds.len());
    assert_current("deploy/chart/files/crds.yaml", &printed);
    assert_current("deploy/chart/files/webhooks.yaml", &fs::read_to_string("src/webhook/webhooks.yaml").unwrap());
    assert_current("docs/api.md", &reference(&crds));

    let namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: jobwarden\n  labels: {pod-security.kubernetes.io/enforce: restricted}\n";
    let rendered = attempt(&mut tool("helm template jobwarden deploy/chart -n jobwarden"), "").unwrap();
    // Versions of Helm differ in their blank lines.
    let rendered: String = rendered.lines().filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect();
    assert_current(
        "deploy/install.yaml",
        &format!("# Generated from deploy/chart with its default values.\n{namespace}{rendered}"),
    );
}

#[test]
fn the_chart_passes_a_strict_lint_is_of_our_version_and_refuses_bad_values() {
    attempt(&mut tool("helm lint --strict deploy/chart"), "").unwrap();
    assert_eq!(
        documents(&fs::read_to_string("deploy/chart/Chart.yaml").unwrap())[0]["appVersion"],
        env!("CARGO_PKG_VERSION")
    );
    for (mistake, values, field) in [
        ("a misspelt value", "replica=3", "replica"),
        ("runner pools in an install that only audits", "auditOnly=true,runnerPools.namespaces={ci}", "auditOnly"),
        ("the kubelet's port on the host's network", "hostNetwork=true,webhook.port=10250", "webhook.port"),
        ("a name that no namespace can have", "namespaces={A}", "namespaces"),
    ] {
        let answer = attempt(&mut tool(&format!("helm template deploy/chart --set {values}")), "");
        let Err(error) = answer else { panic!("{mistake} is accepted") };
        assert!(error.contains(field), "{mistake}: {error}");
    }
}

#[test]
fn more_kinds_reach_both_pod_webhooks_and_the_one_for_verdicts() {
    let values = "--set extraPodOwnerKinds={MyJob} --set extraRestartedKinds={myjobs.example.com}";
    let rendered = attempt(&mut tool(&format!("helm template deploy/chart {values}")), "").unwrap();
    let objects = documents(&rendered);
    let configuration = objects.iter().find(|object| object["kind"] == "MutatingWebhookConfiguration").unwrap();
    let names_it = |webhook: &Value| webhook["matchConditions"].to_string().contains("'MyJob', 'Job'");
    assert_eq!(
        items(&configuration["webhooks"]).iter().map(names_it).collect::<Vec<_>>(),
        [true, true, false, false, false, false, false]
    );
    let verdicts = items(&configuration["webhooks"]).iter().find(|it| it["name"] == "verdicts.jobwarden.dev").unwrap();
    let added = items(&verdicts["rules"]).last().unwrap();
    assert_eq!([&added["apiGroups"][0], &added["resources"][0]], ["example.com", "myjobs/status"]);
}

#[test]
fn the_values_for_managed_clusters_reach_the_pod_and_the_webhooks() {
    let values = "--set hostNetwork=true,webhook.port=10260,metricsPort=10261 --set-string webhook.annotations.a=true";
    let objects = documents(&attempt(&mut tool(&format!("helm template deploy/chart {values}")), "").unwrap());
    let find = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap();
    let pod = &find("Deployment")["spec"]["template"]["spec"];
    let (ports, arguments) = (items(&pod["containers"][0]["ports"]), items(&pod["containers"][0]["args"]));
    assert_eq!(ports.iter().map(|port| &port["containerPort"]).collect::<Vec<_>>(), [10261, 10260]);
    assert!(["--webhook-addr=:10260", "--metrics-addr=:10261"].iter().all(|flag| arguments.contains(&(*flag).into())));
    assert_eq!(pod["hostNetwork"], true);
    assert_eq!(find("MutatingWebhookConfiguration")["metadata"]["annotations"]["a"], "true");
}
