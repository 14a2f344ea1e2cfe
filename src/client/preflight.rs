//! Dry runs, and look-ups of the ConfigMaps and Secrets that a pod refers to. Nothing is stored.

use http::{HeaderValue, header};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::{
    Resource,
    api::{GetParams, PostParams},
    core::Request,
};
use serde_json::Value;

use super::{Cluster, Error, post_params};
use crate::{api::Text, records::Key};

fn requests<K: Resource<DynamicType = ()>>(namespace: &Text) -> Request {
    Request::new(K::url_path(&(), Some(namespace)))
}

impl Cluster {
    /// Returns the pod as admission would leave it.
    pub async fn dry_run_pod(&self, namespace: &Text, pod: &Value) -> Result<Value, Error> {
        let params = PostParams { dry_run: true, ..post_params() };
        let request = requests::<Pod>(namespace).create(&params, serde_json::to_vec(pod)?).map_err(Error::transport)?;
        Ok(self.client.request(request).await?)
    }

    pub async fn dry_run(&self, key: &Key, object: &Value) -> Result<Value, Error> {
        let (params, path) = (PostParams { dry_run: true, ..post_params() }, self.collection(key.kind, &key.scope()));
        let request = Request::new(path).create(&params, serde_json::to_vec(object)?).map_err(Error::transport)?;
        Ok(self.client.request(request).await?)
    }

    pub async fn config_map(&self, namespace: &Text, name: &str) -> Result<Value, Error> {
        let request = requests::<ConfigMap>(namespace).get(name, &GetParams::default()).map_err(Error::transport)?;
        Ok(self.client.request(request).await?)
    }

    /// Asks for the row that `kubectl get` prints, so neither the Secret's data nor its annotations are sent.
    pub async fn find_secret(&self, namespace: &Text, name: &str) -> Result<(), Error> {
        let mut request = requests::<Secret>(namespace).get(name, &GetParams::default()).map_err(Error::transport)?;
        *request.uri_mut() =
            format!("{}?includeObject=None", request.uri().path()).parse().map_err(Error::transport)?;
        request
            .headers_mut()
            .insert(header::ACCEPT, HeaderValue::from_static("application/json;as=Table;v=v1;g=meta.k8s.io"));
        Ok(self.client.request::<Value>(request).await.map(drop)?)
    }
}
