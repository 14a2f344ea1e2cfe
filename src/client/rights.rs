//! What the API server lets us do.

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use kube::Api;

use super::{Cluster, Error, post_params};
use crate::records::{Kind, Scope};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Right {
    pub kind: Kind,
    pub verb: &'static str,
    pub subresource: Option<&'static str>,
}

impl Cluster {
    pub async fn has_right(&self, right: Right, scope: &Scope) -> Result<bool, Error> {
        let attributes = ResourceAttributes {
            group: Some(right.kind.group.into()),
            resource: Some(right.kind.plural.into()),
            subresource: right.subresource.map(Into::into),
            verb: Some(right.verb.into()),
            namespace: scope.namespace_for(right.kind).map(ToString::to_string),
            ..ResourceAttributes::default()
        };
        let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), non_resource_attributes: None };
        let review = SelfSubjectAccessReview { spec, ..SelfSubjectAccessReview::default() };
        let answer = Api::all(self.client.clone()).create(&post_params(), &review).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }
}
