use std::fmt::Debug;
use std::sync::Arc;

use throng_model::{Type, Value};

/// A function from outside the rules. It keeps no state between calls.
pub trait External: Debug + Send + Sync {
    fn name(&self) -> &str;
    fn parameters(&self) -> &[Type];
    fn result(&self) -> &Type;
    /// Of its code and its settings.
    fn digest(&self) -> u64;
    /// No argument is null. An error says why the call failed, and stops the rule.
    fn call(&self, arguments: &[Value]) -> Result<Value, String>;
}

#[derive(Clone, Debug)]
pub struct ExternalFunction(pub Arc<dyn External>);

impl PartialEq for ExternalFunction {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
