//! The objects of dynamic resource allocation, from object to record.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{
    api::Text,
    json::Json,
    records::{DeviceClaim, DeviceClass, Key, Kind, Meta, ResourceSlice},
};

/// How a driver's own classes select its devices.
static DRIVER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*device\.driver\s*==\s*["']([^"']+)["']\s*(&&[^|?]*)?$"#).expect("it is a valid pattern")
});

/// The claims that a pod names, and the templates of those that are yet to be made.
pub fn of_pod(namespace: &Text, pod: &Value) -> Vec<Key> {
    let key = |kind, name: &Value| Some(Key::new(kind, namespace, &name.as_str()?.into()));
    let named = |entry: &Value| {
        let made = pod["status"]["resourceClaimStatuses"].items().iter().find(|made| made["name"] == entry["name"]);
        match made {
            Some(made) => key(Kind::DEVICE_CLAIM, &made["resourceClaimName"]),
            None => key(Kind::DEVICE_CLAIM, &entry["resourceClaimName"])
                .or_else(|| key(Kind::DEVICE_CLAIM_TEMPLATE, &entry["resourceClaimTemplateName"])),
        }
    };
    pod["spec"]["resourceClaims"].items().iter().filter_map(named).collect()
}

pub fn claim(meta: Meta, object: &Value) -> DeviceClaim {
    let spec = if meta.key.kind == Kind::DEVICE_CLAIM_TEMPLATE { &object["spec"]["spec"] } else { &object["spec"] };
    let request = |request: &Value| {
        // Before v1beta2, a request has these fields itself.
        let exact = request.get("exactly").unwrap_or(request);
        Some((exact["deviceClassName"].as_str()?.into(), exact["count"].count().unwrap_or(1)))
    };
    DeviceClaim {
        meta,
        is_allocated: object["status"]["allocation"].is_object(),
        requests: spec["devices"]["requests"].items().iter().filter_map(request).collect(),
    }
}

pub fn class(meta: Meta, object: &Value) -> DeviceClass {
    let mut expressions = object["spec"]["selectors"].items().iter().map(|it| it["cel"]["expression"].str());
    let driver = expressions.find_map(|expression| Some(DRIVER.captures(expression)?.get(1)?.as_str().into()));
    DeviceClass { meta, driver: driver.unwrap_or_default() }
}

pub fn slice(meta: Meta, object: &Value) -> ResourceSlice {
    let (spec, devices) = (&object["spec"], object["spec"]["devices"].items());
    let is_shared = |device: &Value| device.get("basic").unwrap_or(device)["allowMultipleAllocations"].is_true();
    ResourceSlice {
        meta,
        driver: spec["driver"].text(),
        node: spec["nodeName"].text(),
        devices: if devices.iter().any(is_shared) { u32::MAX } else { devices.len() as u32 },
    }
}
