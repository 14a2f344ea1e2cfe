//! The objects that lead the API server to our webhooks: their configuration, and the Secret with their certificate.

use http::Method;
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::certificate::Keys;
use crate::{
    api::names,
    cluster::{Api, Error},
    json::Json,
};

const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const JSON: &str = "application/json";

fn base64(text: &str) -> Value {
    json!(ByteString(text.into()))
}

pub struct Secret {
    path: String,
    object: Value,
    pub keys: Keys,
}

impl Secret {
    pub async fn read(api: &Api, namespace: &str, name: &str) -> Result<Self, Error> {
        let path = format!("/api/v1/namespaces/{namespace}/secrets/{name}");
        let object = api.get_at(&path).await?;
        let decode =
            |value: &Value| String::from_utf8(serde_json::from_value::<ByteString>(value.clone()).ok()?.0).ok();
        let keys = object["data"].entries().filter_map(|(name, value)| Some((name.clone(), decode(value)?))).collect();
        Ok(Self { path, object, keys })
    }

    pub async fn write(&mut self, api: &Api, keys: Keys) -> Result<(), Error> {
        self.object["data"] = keys.iter().map(|(name, value)| (name.clone(), base64(value))).collect();
        api.write_at(Method::PUT, &self.path, JSON, &self.object).await?;
        self.keys = keys;
        Ok(())
    }
}

/// Puts the bundle into a configuration that the chart made. Returns whether it was there already.
pub async fn trust(api: &Api, name: &str, bundle: &str) -> Result<bool, Error> {
    let path = format!("{CONFIGURATIONS}/{name}");
    let (configuration, bundle) = (api.get_at(&path).await?, base64(bundle));
    let lacking =
        configuration["webhooks"].items().iter().filter(|webhook| webhook["clientConfig"]["caBundle"] != bundle);
    let webhooks: Vec<_> =
        lacking.map(|webhook| json!({"name": webhook["name"], "clientConfig": {"caBundle": bundle}})).collect();
    if !webhooks.is_empty() {
        api.write_at(Method::PATCH, &path, "application/strategic-merge-patch+json", &json!({"webhooks": webhooks}))
            .await?;
    }
    Ok(webhooks.is_empty())
}

/// Makes the whole configuration, for an operator that runs outside the cluster.
pub async fn register(api: &Api, url: &http::Uri, certificate: &str) -> anyhow::Result<()> {
    let mut webhooks: Vec<Value> = serde_saphyr::from_str(include_str!("webhooks.yaml"))?;
    for webhook in &mut webhooks {
        let path = webhook["name"].str().split('.').next().unwrap_or_default();
        webhook["clientConfig"] = json!({"url": format!("{url}{path}"), "caBundle": base64(certificate)});
        webhook["namespaceSelector"] = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}]});
    }
    let path = format!("{CONFIGURATIONS}/{}", names::COMPONENT);
    let (method, target, mut configuration) = match api.get_at(&path).await {
        Ok(existing) => (Method::PUT, &*path, existing),
        Err(error) if error.code() == Some(404) => {
            let new = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": names::COMPONENT}});
            (Method::POST, CONFIGURATIONS, new)
        }
        Err(error) => return Err(error.into()),
    };
    let clients =
        |webhooks: &[Value]| webhooks.iter().map(|webhook| webhook["clientConfig"].clone()).collect::<Vec<_>>();
    if clients(configuration["webhooks"].items()) != clients(&webhooks) {
        configuration["webhooks"] = webhooks.into();
        api.write_at(method, target, JSON, &configuration).await?;
        tracing::info!(%url, "registered the webhooks");
    }
    Ok(())
}
