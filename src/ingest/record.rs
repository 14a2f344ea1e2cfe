//! The slim form in which an object of any kind is kept.

use std::sync::Arc;

use serde_json::Value;

use super::{devices, evidence, node, ours, pod, storage, ties};
use crate::{
    api::{ResourceList, Text},
    json::Json,
    kinds::{self, Declaration, Registry, queues},
    policy::{Policy, liveness::Probe, pool::Pool},
    records::{
        Admission, Bare, Category, Claim, Deployment, DeviceClaim, DeviceClass, Event, Guard, GuardOfNode, Key, Kind,
        LimitRange, Meta, Namespace, Node, Pod, Queue, Quota, ResourceSlice, RuntimeClass, StorageClass, Volume,
        Workload,
    },
};

/// A type that is one of the variants of `Record`.
pub trait Stored {
    fn of(record: &Record) -> Option<&Arc<Self>>;
}

macro_rules! records {
    ($($variant:ident($it:ident => $meta:expr),)*) => {
        #[derive(Clone, Debug)]
        pub enum Record { $($variant(Arc<$variant>),)* }

        impl Record {
            pub fn meta(&self) -> &Meta {
                match self { $(Self::$variant($it) => &$meta,)* }
            }
        }

        $(
            impl Stored for $variant {
                fn of(record: &Record) -> Option<&Arc<Self>> {
                    if let Record::$variant(it) = record { Some(it) } else { None }
                }
            }

            impl From<$variant> for Record {
                fn from(it: $variant) -> Self {
                    Self::$variant(Arc::new(it))
                }
            }
        )*
    };
}

records! {
    Workload(it => it.meta),
    Pool(it => it.workload.meta),
    Pod(it => it.meta),
    Event(it => it.meta),
    Node(it => it.meta),
    Namespace(it => it.meta),
    LimitRange(it => it.meta),
    Quota(it => it.meta),
    RuntimeClass(it => it.meta),
    Admission(it => it.meta),
    Policy(it => it.meta),
    Guard(it => it.meta),
    GuardOfNode(it => it.meta),
    Probe(it => it.meta),
    Declaration(it => it.meta),
    Claim(it => it.meta),
    Volume(it => it.meta),
    StorageClass(it => it.meta),
    Queue(it => it.meta),
    DeviceClaim(it => it.meta),
    DeviceClass(it => it.meta),
    ResourceSlice(it => it.meta),
    Bare(it => it.meta),
    Deployment(it => it.meta),
}

impl Record {
    /// `None` for an object that says nothing about any workload, or that has no name.
    pub fn read(kind: Kind, object: &Value, registry: &Registry) -> Option<Self> {
        // Its owner is the object that it is about, and it needs no name.
        if kind == Kind::EVENT {
            return pod::read_event(object, registry).map(Self::from);
        }
        let (kind, metadata) = (registry.current(kind)?, &object["metadata"]);
        let owner = ties::owner(kind, metadata, registry);
        let name =
            Some(metadata["name"].text().or(|| metadata["generateName"].text())).filter(|name| !name.is_empty())?;
        let meta = Meta {
            key: Key::new(kind, &metadata["namespace"].text(), &name),
            uid: metadata["uid"].text(),
            version: metadata["resourceVersion"].str().parse().unwrap_or(0),
            created: metadata["creationTimestamp"].time(),
            deleted: metadata["deletionTimestamp"].time(),
            owner,
        };
        Some(match kind.category {
            Category::Workload | Category::WorkloadPart => registry.adapter(kind)?.workload(meta, object).into(),
            Category::Pool => ours::pool(meta, object).into(),
            Category::Policy => ours::policy(meta, object, registry).into(),
            Category::Guard => ours::guard(meta, object, registry).into(),
            Category::NodeGuard => ours::node_guard(meta, object).into(),
            Category::Probe => ours::probe(meta, object, registry).into(),
            Category::Declaration => Declaration::read(meta, object).into(),
            Category::QueueEntry => queues::kueue_workload(meta, object).into(),
            Category::PodGroup => queues::pod_group(meta, object).into(),
            Category::Namespace => Namespace { meta, labels: kinds::labels(object) }.into(),
            Category::Node => node::read(meta, object).into(),
            Category::LimitRange => evidence::limit_range(meta, object).into(),
            Category::ResourceQuota => evidence::quota(meta, object).into(),
            Category::RuntimeClass => {
                RuntimeClass { meta, overhead: ResourceList::from_json(&object["overhead"]["podFixed"]) }.into()
            }
            Category::Pod => pod::read(meta, object, registry)?.into(),
            Category::Event => pod::read_event(object, registry)?.into(),
            Category::Claim => storage::claim(meta, object).into(),
            Category::Volume => storage::volume(meta, object).into(),
            Category::StorageClass => storage::class(meta, object).into(),
            Category::Queue => queues::queue(meta, object).into(),
            Category::DeviceClaim => devices::claim(meta, object).into(),
            Category::DeviceClass => devices::class(meta, object).into(),
            Category::ResourceSlice => devices::slice(meta, object).into(),
            Category::Lease | Category::PriorityClass => Bare { meta }.into(),
            Category::Deployment => evidence::deployment(meta, object).into(),
        })
    }

    pub fn as_<T: Stored>(&self) -> Option<&Arc<T>> {
        T::of(self)
    }

    /// Gives a namespace to a manifest that names none, as kubectl would on applying it.
    pub fn or_in(mut self, namespace: &Text) -> Self {
        let key = &self.meta().key;
        if !key.namespace.is_empty() || !key.kind.namespaced {
            return self;
        }
        let meta = match &mut self {
            Self::Workload(it) => Arc::get_mut(it).map(|it| &mut it.meta),
            Self::Pool(it) => Arc::get_mut(it).and_then(|it| Arc::get_mut(&mut it.workload)).map(|it| &mut it.meta),
            Self::Pod(it) => Arc::get_mut(it).map(|it| &mut it.meta),
            Self::LimitRange(it) => Arc::get_mut(it).map(|it| &mut it.meta),
            Self::Quota(it) => Arc::get_mut(it).map(|it| &mut it.meta),
            Self::Admission(it) => Arc::get_mut(it).map(|it| &mut it.meta),
            Self::Claim(it) => Arc::get_mut(it).map(|it| &mut it.meta),
            Self::Queue(it) => Arc::get_mut(it).map(|it| &mut it.meta),
            Self::DeviceClaim(it) => Arc::get_mut(it).map(|it| &mut it.meta),
            Self::Policy(it) => Arc::get_mut(it).map(|it| &mut it.meta),
            _ => None,
        };
        if let Some(meta) = meta {
            meta.key.namespace = namespace.clone();
        }
        self
    }
}
