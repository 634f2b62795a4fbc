//! External functions: the WebAssembly modules under `functions/`.

mod effects;
mod load;
mod sandbox;
mod signature;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use throng_epl::External;
use throng_model::{Type, Value};

pub use load::{is_part_of_module, load_functions};
use sandbox::{Compiled, Sandbox};
use signature::Signature;

/// One export of a module. Each call finds the module as it was when it had just started.
struct Function {
    name: String,
    signature: Signature,
    compiled: Arc<Compiled>,
    digest: u64,
    /// Whether it cannot change its instance, which may therefore serve again.
    only_reads: bool,
    /// At most one for each thread that calls.
    idle: Mutex<Vec<Sandbox>>,
}

impl External for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn parameters(&self) -> &[Type] {
        &self.signature.parameters
    }

    fn result(&self) -> &Type {
        &self.signature.result
    }

    fn digest(&self) -> u64 {
        self.digest
    }

    fn call(&self, arguments: &[Value]) -> Result<Value, String> {
        // A function can see the size of its memory, so that must follow from this call's arguments alone.
        let pages = sandbox::pages_for(arguments);
        let reuses = self.only_reads && pages <= 1;
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut sandbox = match reuses.then(|| idle().pop()).flatten() {
            Some(sandbox) => sandbox,
            None => Sandbox::new(&self.compiled, &self.name, pages)?,
        };
        let result = sandbox.call(&self.compiled, &self.signature, arguments)?;
        if reuses {
            sandbox.wipe_texts();
            idle().push(sandbox);
        }
        Ok(result)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
