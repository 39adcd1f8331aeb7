//! From a request's body to the settings of an account or a definition.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use weir_core::Refusal;
use weir_core::json::Json;

/// A request's body for an account or a definition.
#[derive(Clone, Debug)]
pub enum Edit {
    Replace(Json),
    /// A JSON merge patch.
    Patch(Json),
}

impl Edit {
    /// The settings that result from this edit of `current`. `prepare` may adjust the body first.
    pub(crate) fn apply<T: Serialize + DeserializeOwned + Default>(
        &self,
        current: Option<&T>,
        prepare: impl FnOnce(&mut serde_json::Map<String, Value>),
    ) -> Result<T, Refusal> {
        let (Self::Replace(body) | Self::Patch(body)) = self;
        body.check_nesting("body")?;
        body.check_breadth("body")?;
        let mut fields = body.parse()?;
        prepare(&mut fields);
        let mut settings = Value::Object(fields);
        if let Self::Patch(_) = self {
            let patch = std::mem::replace(&mut settings, serde_json::json!(current));
            if let Some(field) = unknown_field(&patch, &serde_json::json!(T::default())) {
                return Err(Refusal::invalid(&field, "unknown field"));
            }
            json_patch::merge(&mut settings, &patch);
        }
        Json::of(&settings).parse()
    }
}

/// A field of `patch` that `defaults` lacks. Once merged, a misspelt removal would leave no trace.
fn unknown_field(patch: &Value, defaults: &Value) -> Option<String> {
    // An empty default is a map, which takes any name.
    let known = defaults.as_object().filter(|known| !known.is_empty())?;
    patch.as_object()?.iter().find_map(|(name, value)| match known.get(name) {
        Some(default) => unknown_field(value, default).map(|inner| format!("{name}.{inner}")),
        None => Some(name.clone()),
    })
}
