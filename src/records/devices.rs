//! Dynamic resource allocation: what pods claim, and what drivers offer.

use std::sync::Arc;

use super::{Meta, Reference};
use crate::api::Text;

/// A ResourceClaim, or a template for them.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceClaim {
    pub meta: Meta,
    pub is_allocated: bool,
    /// The class and the count of each request that has no alternative.
    pub requests: Box<[(Text, u32)]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceClass {
    pub meta: Meta,
    /// Empty unless its selectors plainly name one.
    pub driver: Text,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResourceSlice {
    pub meta: Meta,
    pub driver: Text,
    /// Empty if several nodes can reach its devices.
    pub node: Text,
    /// How many it can hand out. A device that can be shared counts as any number.
    pub devices: u32,
}

/// A claim or a template that a pod names, with what is known around it.
#[derive(Clone, Debug)]
pub struct DeviceFacts {
    pub claim: Option<Arc<DeviceClaim>>,
    pub requests: Vec<DeviceRequest>,
}

#[derive(Clone, Debug)]
pub struct DeviceRequest {
    pub class: Reference<DeviceClass>,
    pub count: u32,
    /// The most devices of that class's driver that one node can reach.
    pub most_offered: u32,
}
