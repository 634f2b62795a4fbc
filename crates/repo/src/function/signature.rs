use serde::Deserialize;
use throng_model::Type;
use wasmi::{FuncType, ValType};

/// A function's types, as rules see them and as its module does.
pub struct Signature {
    pub parameters: Vec<Type>,
    pub result: Type,
    pub raw: FuncType,
}

/// A function's entry in its module's TOML file. What it leaves out follows from the module.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Declared {
    parameters: Option<Vec<Scalar>>,
    result: Option<Scalar>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scalar {
    Boolean,
    Int,
    Long,
    Double,
    String,
}

impl Signature {
    /// Says why the declaration does not fit the export, if it does not.
    pub fn new(declared: &Declared, raw: FuncType) -> Result<Self, String> {
        let spelled = |types: &[ValType]| format!("{types:?}").to_lowercase().replace('[', "(").replace(']', ")");
        let &[given] = raw.results() else {
            return Err(format!("it must give one value, but gives {}", raw.results().len()));
        };
        let result = declared.result.map_or_else(|| Scalar::of(given), Ok)?;
        let plain = || raw.params().iter().map(|&ty| Scalar::of(ty)).collect();
        let parameters: Vec<_> = declared.parameters.clone().map_or_else(plain, Ok)?;
        let fits = |wanted: ValType, has: ValType| wanted == has || (wanted, has) == (ValType::F64, ValType::F32);
        let wanted: Vec<_> = parameters.iter().flat_map(|scalar| scalar.as_parameter()).copied().collect();
        if wanted.len() != raw.params().len() || !wanted.iter().zip(raw.params()).all(|(&a, &b)| fits(a, b)) {
            return Err(format!("these parameters need {}, but it takes {}", spelled(&wanted), spelled(raw.params())));
        }
        let wanted = if result == Scalar::String { ValType::I64 } else { result.as_parameter()[0] };
        if !fits(wanted, given) {
            return Err(format!("this result needs {}, but it gives {}", spelled(&[wanted]), spelled(&[given])));
        }
        Ok(Signature { parameters: parameters.into_iter().map(Scalar::ty).collect(), result: result.ty(), raw })
    }

    pub fn has_strings(&self) -> bool {
        self.result == Type::String || self.parameters.contains(&Type::String)
    }
}

impl Scalar {
    fn of(raw: ValType) -> Result<Self, String> {
        match raw {
            ValType::I32 => Ok(Scalar::Int),
            ValType::I64 => Ok(Scalar::Long),
            ValType::F32 | ValType::F64 => Ok(Scalar::Double),
            _ => Err("it takes or gives a reference, which rules do not have".into()),
        }
    }

    fn as_parameter(self) -> &'static [ValType] {
        match self {
            Scalar::Boolean | Scalar::Int => &[ValType::I32],
            Scalar::Long => &[ValType::I64],
            Scalar::Double => &[ValType::F64],
            Scalar::String => &[ValType::I32, ValType::I32],
        }
    }

    fn ty(self) -> Type {
        match self {
            Scalar::Boolean => Type::Bool,
            Scalar::Int => Type::Int,
            Scalar::Long => Type::Long,
            Scalar::Double => Type::Double,
            Scalar::String => Type::String,
        }
    }
}
