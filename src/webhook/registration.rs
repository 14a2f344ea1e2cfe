//! The objects that lead the API server to our webhooks: their configuration, and the Secret with their certificate.

use k8s_openapi::{
    ByteString,
    api::{
        admissionregistration::v1::{
            MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations, WebhookClientConfig,
        },
        core::v1::Secret,
    },
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, Preconditions},
};
use serde_json::json;

use super::certificate::Keys;
use crate::{
    api::{RetryMethod, names},
    client::{Error, post_params},
    kinds::Registry,
    records::Kind,
};

/// The certificate's Secret, in the connection's default namespace.
pub struct KeySecret {
    secrets: Api<Secret>,
    secret: Secret,
}

impl KeySecret {
    pub async fn read(client: &Client, name: &str) -> Result<Self, Error> {
        let secrets = Api::default_namespaced(client.clone());
        Ok(Self { secret: secrets.get(name).await?, secrets })
    }

    pub fn keys(&self) -> Keys {
        let entries = self.secret.data.iter().flatten();
        entries.filter_map(|(name, value)| Some((name.clone(), String::from_utf8(value.0.clone()).ok()?))).collect()
    }

    pub async fn write(&mut self, keys: Keys) -> Result<(), Error> {
        self.secret.data = Some(keys.into_iter().map(|(name, value)| (name, ByteString(value.into()))).collect());
        self.secret = self.secrets.replace(&self.secret.name_any(), &post_params(), &self.secret).await?;
        Ok(())
    }
}

/// Puts the bundle into a configuration that the chart made. Returns whether it was there already.
pub async fn trust(client: &Client, name: &str, bundle: &str) -> Result<bool, Error> {
    let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
    let bundle = ByteString(bundle.into());
    let mut lacking = configurations.get(name).await?.webhooks.unwrap_or_default();
    lacking.retain(|webhook| webhook.client_config.ca_bundle.as_ref() != Some(&bundle));
    if lacking.is_empty() {
        return Ok(true);
    }
    // A whole `MutatingWebhook` would also take over the fields that Helm owns.
    let webhooks: Vec<_> =
        lacking.iter().map(|webhook| json!({"name": webhook.name, "clientConfig": {"caBundle": bundle}})).collect();
    let params = PatchParams { field_manager: Some(names::COMPONENT.into()), ..PatchParams::default() };
    configurations.patch(name, &params, &Patch::Strategic(json!({"webhooks": webhooks}))).await?;
    Ok(false)
}

/// Only an installed jobwarden is reached through a Service.
fn ensure_not_installed(configuration: &MutatingWebhookConfiguration) -> anyhow::Result<()> {
    let mut services = configuration.webhooks.iter().flatten().filter_map(|it| it.client_config.service.as_ref());
    let Some(service) = services.next() else { return Ok(()) };
    anyhow::bail!(
        "jobwarden is installed in namespace \"{}\", and --webhook-url would take its webhooks away. Uninstall it first",
        service.namespace
    )
}

/// Fails if `register` would have to overwrite the configuration of an installed jobwarden.
pub async fn ensure_vacant(client: &Client) -> anyhow::Result<()> {
    match Api::<MutatingWebhookConfiguration>::all(client.clone()).get(names::COMPONENT).await {
        Ok(existing) => ensure_not_installed(&existing),
        // `register` checks again before it writes, and reports what keeps it from reading.
        Err(_) => Ok(()),
    }
}

/// Removes what `register` made, unless it leads to another process by now.
pub async fn unregister(client: &Client, url: &http::Uri) -> Result<(), Error> {
    let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
    let existing = configurations.get(names::COMPONENT).await?;
    let mut urls = existing.webhooks.iter().flatten().filter_map(|it| it.client_config.url.as_ref());
    if urls.any(|each| each.starts_with(&url.to_string())) {
        let unchanged = Preconditions { uid: existing.uid(), resource_version: existing.resource_version() };
        configurations.delete(names::COMPONENT, &DeleteParams::default().preconditions(unchanged)).await?;
        tracing::info!(%url, "removed the webhooks");
    }
    Ok(())
}

/// Makes the whole configuration, for an operator that runs outside the cluster.
pub async fn register(client: &Client, url: &http::Uri, certificate: &str, registry: &Registry) -> anyhow::Result<()> {
    let configurations = Api::<MutatingWebhookConfiguration>::all(client.clone());
    let webhooks = webhooks_at(url, certificate, registry, client.default_namespace())?;
    let written = match configurations.get_opt(names::COMPONENT).await.map_err(Error::from)? {
        Some(existing) => {
            ensure_not_installed(&existing)?;
            let ours = |webhook: &MutatingWebhook| {
                let labels = webhook.object_selector.as_ref().and_then(|selector| selector.match_labels.clone());
                (webhook.client_config.clone(), webhook.match_conditions.clone(), webhook.rules.clone(), labels)
            };
            if existing.webhooks.iter().flatten().map(ours).eq(webhooks.iter().map(ours)) {
                return Ok(());
            }
            let updated = MutatingWebhookConfiguration { webhooks: Some(webhooks), ..existing };
            configurations.replace(names::COMPONENT, &post_params(), &updated).await
        }
        None => {
            let metadata = ObjectMeta { name: Some(names::COMPONENT.into()), ..ObjectMeta::default() };
            configurations
                .create(&post_params(), &MutatingWebhookConfiguration { metadata, webhooks: Some(webhooks) })
                .await
        }
    };
    written.map_err(Error::from)?;
    tracing::info!(%url, "registered the webhooks");
    Ok(())
}

fn webhooks_at(
    url: &http::Uri,
    certificate: &str,
    registry: &Registry,
    namespace: &str,
) -> anyhow::Result<Vec<MutatingWebhook>> {
    let outside_kube_system = LabelSelectorRequirement {
        key: "kubernetes.io/metadata.name".into(),
        operator: "NotIn".into(),
        values: Some(vec!["kube-system".into()]),
    };
    // As the chart does for `extraPodOwnerKinds` and `extraRestartedKinds`.
    let retried = registry.adapters().iter().filter(|it| it.declared_by().is_some() && it.retry_method().is_some());
    let owner_kinds: String = retried.clone().map(|adapter| format!("'{}', ", adapter.kind.name)).collect();
    let yaml = include_str!("webhooks.yaml").replace("owner.kind in [", &format!("owner.kind in [{owner_kinds}"));
    let yaml = yaml.replace("NAMESPACE", &json!(namespace).to_string());
    let mut webhooks: Vec<MutatingWebhook> = serde_saphyr::from_str(&yaml)?;
    for webhook in &mut webhooks {
        let path = webhook.name.split('.').next().unwrap_or_default();
        if path == "verdicts" {
            let restarted = retried.clone().filter(|it| it.retry_method() == Some(RetryMethod::RestartPods));
            webhook.rules.get_or_insert_default().extend(restarted.map(|adapter| status_rule(adapter.kind)));
        }
        webhook.client_config = WebhookClientConfig {
            url: Some(format!("{url}{path}")),
            ca_bundle: Some(ByteString(certificate.into())),
            service: None,
        };
        webhook.namespace_selector =
            Some(LabelSelector { match_expressions: Some(vec![outside_kube_system.clone()]), match_labels: None });
    }
    Ok(webhooks)
}

fn status_rule(kind: Kind) -> RuleWithOperations {
    RuleWithOperations {
        api_groups: Some(vec![kind.group.into()]),
        api_versions: Some(vec!["*".into()]),
        operations: Some(vec!["UPDATE".into()]),
        resources: Some(vec![format!("{}/status", kind.plural)]),
        scope: Some("Namespaced".into()),
    }
}
