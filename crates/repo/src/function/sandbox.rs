use std::ops::Range;

use smallvec::SmallVec;
use throng_model::{Type, Value};
use wasmi::errors::{ErrorKind, InstantiationError};
use wasmi::{CompilationMode, Config, Engine, Func, Instance, Memory, Module};
use wasmi::{Store, StoreLimits, StoreLimitsBuilder, TrapCode, Val, ValType};

use super::signature::Signature;

/// One instance of a module, for calls of one function.
pub struct Sandbox {
    store: Store<StoreLimits>,
    function: Func,
    memory: Option<Memory>,
    /// Where the last call's strings lie, in pages that were added after the module's own.
    texts: Range<usize>,
}

/// A module, with the limits of each call.
pub struct Compiled {
    pub module: Module,
    pub fuel: u64,
    pub memory_mb: u64,
    /// The name of the file that sets the limits.
    pub settings: String,
}

/// Translation is eager, since it would else be charged to whichever call came first.
pub fn compile(binary: &[u8]) -> Result<Module, wasmi::Error> {
    let mut config = Config::default();
    config.consume_fuel(true).compilation_mode(CompilationMode::Eager).ignore_custom_sections(true);
    config.wasm_multi_memory(false).set_max_recursion_depth(MAX_CALL_DEPTH);
    Module::new(&Engine::new(&config), binary)
}

/// How many pages the strings among the arguments take.
pub fn pages_for(arguments: &[Value]) -> usize {
    let lengths =
        arguments.iter().filter_map(|value| if let Value::Text(text) = value { Some(text.len()) } else { None });
    lengths.reduce(|a, b| a + b).map_or(0, |bytes| bytes.div_ceil(PAGE_BYTES).max(1))
}

impl Sandbox {
    pub fn new(compiled: &Compiled, function: &str, text_pages: usize) -> Result<Self, String> {
        let limits = StoreLimitsBuilder::new().memory_size((compiled.memory_mb << 20) as usize);
        let limits = limits.tables(MAX_TABLES).table_elements(MAX_TABLE_ELEMENTS).trap_on_grow_failure(true);
        let mut store = Store::new(compiled.module.engine(), limits.build());
        store.limiter(|limits| limits);
        let failed = |error| compiled.explain(&error);
        store.set_fuel(compiled.fuel).map_err(failed)?;
        let instance = Instance::new(&mut store, &compiled.module, &[]).map_err(failed)?;
        // Compilers put the constructors of a library's globals here.
        if let Some(initialize) = instance.get_func(&store, "_initialize") {
            initialize.call(&mut store, &[], &mut []).map_err(failed)?;
        }
        let function = instance.get_func(&store, function).ok_or("its module does not export it")?;
        let memory = instance.get_memory(&store, MEMORY);
        let end = memory.map_or(0, |memory| memory.data_size(&store));
        if let Some(memory) = memory.filter(|_| text_pages > 0)
            && memory.grow(&mut store, text_pages as u64).is_err()
        {
            return Err(format!(
                "its memory cannot grow to hold its strings; see the module's maximum, and `memory_mb` in {}",
                compiled.settings
            ));
        }
        Ok(Sandbox { store, function, memory, texts: end..end })
    }

    pub fn call(&mut self, compiled: &Compiled, signature: &Signature, arguments: &[Value]) -> Result<Value, String> {
        let mut raw = SmallVec::<[Val; 8]>::new();
        for argument in arguments {
            let number = || argument.as_f64().unwrap_or(f64::NAN);
            let value = match (argument, signature.raw.params()[raw.len()]) {
                (Value::Text(text), _) => {
                    let place = self.texts.end..self.texts.end + text.len();
                    self.bytes()[place.clone()].copy_from_slice(text.as_bytes());
                    self.texts.end = place.end;
                    raw.push(Val::I32(place.start as i32));
                    Val::I32(text.len() as i32)
                }
                (&Value::Bool(truth), _) => Val::I32(truth.into()),
                (&Value::Int(whole), ValType::I32) => Val::I32(whole as i32),
                (&Value::Int(whole), ValType::I64) => Val::I64(whole),
                // A function can see the bits of a NaN, which differ between processors.
                (_, ValType::F32) if number().is_nan() => Val::from(f32::from_bits(0x7fc0_0000)),
                (_, ValType::F32) => Val::from(number() as f32),
                _ if number().is_nan() => Val::from(f64::from_bits(0x7ff8 << 48)),
                _ => Val::from(number()),
            };
            raw.push(value);
        }
        let mut results = [Val::I32(0)];
        let fuelled = self.store.set_fuel(compiled.fuel);
        let called = fuelled.and_then(|()| self.function.call(&mut self.store, &raw, &mut results));
        called.map_err(|error| compiled.explain(&error))?;
        Ok(match (&results[0], &signature.result) {
            (&Val::I32(truth), Type::Bool) => Value::Bool(truth != 0),
            (&Val::I64(NO_STRING), Type::String) => Value::Null,
            (&Val::I64(place), Type::String) => self.text_at(place as u64)?.into(),
            (&Val::I32(whole), _) => Value::Int(whole.into()),
            (&Val::I64(whole), _) => Value::Int(whole),
            (Val::F32(real), _) => Value::Float(real.to_float().into()),
            (Val::F64(real), _) => Value::Float(real.to_float()),
            _ => Value::Null,
        })
    }

    /// So that the next call cannot read them.
    pub fn wipe_texts(&mut self) {
        let texts = self.texts.clone();
        self.texts.end = texts.start;
        self.bytes()[texts].fill(0);
    }

    fn bytes(&mut self) -> &mut [u8] {
        self.memory.map_or(&mut [], |memory| memory.data_mut(&mut self.store))
    }

    fn text_at(&mut self, place: u64) -> Result<&str, String> {
        let (start, length) = ((place >> 32) as usize, place as u32 as usize);
        if length > MAX_RESULT_BYTES {
            return Err(format!("it gave a string of {length} bytes, past the limit of {MAX_RESULT_BYTES}"));
        }
        let bytes = self.bytes().get(start..).and_then(|rest| rest.get(..length));
        str::from_utf8(bytes.ok_or("it gave a string that lies outside its memory")?)
            .map_err(|_| "it gave a string that is not UTF-8".into())
    }
}

impl Compiled {
    fn explain(&self, error: &wasmi::Error) -> String {
        let Compiled { fuel, memory_mb, settings, .. } = self;
        let too_large = format!("it needs more than its {memory_mb} MB of memory; `memory_mb` in {settings} sets that");
        match (error.as_trap_code(), error.kind()) {
            (Some(TrapCode::OutOfFuel), _) => format!("it used up its fuel of {fuel}; `fuel` in {settings} sets that"),
            (Some(TrapCode::StackOverflow), _) => format!("its stack overflowed; calls may nest {MAX_CALL_DEPTH} deep"),
            (Some(TrapCode::GrowthOperationLimited), _)
            | (_, ErrorKind::Instantiation(InstantiationError::FailedToInstantiateMemory(_))) => too_large,
            _ => error.to_string(),
        }
    }
}

/// The export through which strings pass.
pub const MEMORY: &str = "memory";

const PAGE_BYTES: usize = 64 << 10;

/// What a function gives in place of a string, for null.
const NO_STRING: i64 = -1;

/// Results travel between nodes in events.
const MAX_RESULT_BYTES: usize = 1 << 20;

/// These frames are on the heap, so the limit is the same on every host.
const MAX_CALL_DEPTH: usize = 1_000;

/// Compilers make one table, with an element for each function whose address is taken.
const MAX_TABLES: usize = 8;
const MAX_TABLE_ELEMENTS: usize = 100_000;
