//! Says of each way to relate two places what it means for the great-circle distance between two points.
//!
//! A shape counts as a circle around it, and the plane is laid on the globe so that no distance grows. So one index,
//! and one way to slice, serve them all. Their margins cover the rounding.

use throng_epl::{Arithmetic, Expr, Function, Math, Op, Space};
use throng_model::{Surface, Type, Value};

use super::distance::double;

/// For a distance of any kind, an expression in [`Op::Distance`] that is never more, and whether it is the same.
pub fn least_distance(expr: &Expr) -> Option<(Expr, bool)> {
    match expr {
        Expr::Call(Op::Function(Function::Space(Space::Distance(surface))), operands) => {
            Some(between(*surface, operands))
        }
        Expr::Call(Op::Math(Math::Sqrt), operands) => Some((least_root(&operands[0])?, false)),
        _ => None,
    }
}

/// For a test that two places meet, an expression that is at most 0 where it holds.
pub fn least_gap(test: &Expr) -> Option<Expr> {
    let (gap, _) = match test {
        Expr::Call(Op::Function(Function::Space(Space::Contains(surface))), operands) => between(*surface, operands),
        Expr::Call(Op::Function(Function::Space(Space::Intersects)), operands) => between(Surface::Globe, operands),
        _ => return None,
    };
    Some(gap)
}

/// For `dx * dx + dy * dy`, with or without further squares, an expression that is never more than its root. Whole
/// numbers wrap around, so only doubles count.
pub fn least_root(squares: &Expr) -> Option<Expr> {
    let (mut terms, mut differences) = (vec![squares], Vec::new());
    while let Some(term) = terms.pop() {
        match term {
            Expr::Call(Op::Arithmetic(Arithmetic::Add, Type::Double), pair) => terms.extend(pair.iter().rev()),
            _ => {
                if let Expr::Call(Op::Arithmetic(Arithmetic::Subtract, Type::Double), pair) = base_of_square(term)? {
                    differences.push(pair);
                }
            }
        }
    }
    let mut across = differences.into_iter().filter(|pair| pair[0].sources() != pair[1].sources());
    let (x, y) = (across.next()?, across.next()?);
    let turned = usize::from(x[0].sources() != y[0].sources());
    Some(gap([0, 1].map(|side| Disc::at(Surface::Plane, &x[side], &y[side ^ turned]))).0)
}

/// An expression that is never less than the root of this one.
pub fn greatest_root(square: &Expr) -> Expr {
    base_of_square(square).map_or_else(|| math(Math::Sqrt, square), magnitude)
}

/// The places that a spot's coordinates were made from, as a rule would spell them.
pub fn origin<'e>(lat: &'e Expr, lon: &'e Expr) -> Vec<&'e Expr> {
    match (lat, lon) {
        (Expr::Call(Op::Function(Function::Space(made)), from), Expr::Call(_, other)) => match made {
            Space::EnclosureCentre(_) => vec![&from[0]],
            Space::OnGlobe(_) => vec![&other[0], &from[0]],
            _ => vec![lat, lon],
        },
        _ => vec![lat, lon],
    }
}

/// A circle on the globe that holds a place.
struct Disc {
    lat: Expr,
    lon: Expr,
    /// To be added up.
    radii: Vec<Expr>,
    /// Whether the place is this very point.
    exact: bool,
}

impl Disc {
    /// From a geometry, or from two coordinates on the surface.
    fn around(surface: Surface, place: &[Expr]) -> Disc {
        match place {
            [first, second] => Disc::at(surface, first, second),
            [Expr::Call(Op::Function(Function::Space(Space::Point(surface))), at)] => Disc::around(*surface, at),
            [Expr::Call(Op::Function(Function::Space(Space::Circle(surface))), parts)] => {
                let (centre, radius) = parts.split_at(parts.len() - 1);
                let disc = Disc::around(*surface, centre);
                Disc { radii: [&disc.radii, radius].concat(), exact: false, ..disc }
            }
            _ => {
                let [lon, lat] = [0, 1].map(|axis| call(Space::EnclosureCentre(axis), &place[0]));
                Disc { lat, lon, radii: vec![call(Space::EnclosureRadius, &place[0])], exact: false }
            }
        }
    }

    fn at(surface: Surface, first: &Expr, second: &Expr) -> Disc {
        let (lat, lon) = match surface {
            Surface::Globe => (first.clone(), second.clone()),
            Surface::Plane => (call(Space::OnGlobe(1), second), call(Space::OnGlobe(0), first)),
        };
        Disc { lat, lon, radii: Vec::new(), exact: surface == Surface::Globe }
    }
}

/// Where only one of the two places is a geometry, it is the first.
fn between(surface: Surface, operands: &[Expr]) -> (Expr, bool) {
    let (a, b) = operands.split_at(operands.len() / 2);
    gap([a, b].map(|place| Disc::around(surface, place)))
}

fn gap([a, b]: [Disc; 2]) -> (Expr, bool) {
    let distance = Expr::Call(Op::Distance, vec![a.lat, a.lon, b.lat, b.lon]);
    let radii = a.radii.into_iter().chain(b.radii);
    (radii.fold(distance, |gap, radius| double(Arithmetic::Subtract, gap, radius)), a.exact && b.exact)
}

fn base_of_square(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Call(Op::Arithmetic(Arithmetic::Multiply, Type::Double), pair) if pair[0] == pair[1] => Some(&pair[0]),
        Expr::Call(Op::Math(Math::Pow), pair) if pair[1] == Expr::Const(Value::Float(2.0)) => Some(&pair[0]),
        _ => None,
    }
}

/// At least the absolute value, as a sum whose terms read one source each where they can.
fn magnitude(expr: &Expr) -> Expr {
    match expr {
        Expr::Call(Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract, _), pair)
            if expr.sources().count_ones() > 1 =>
        {
            double(Arithmetic::Add, magnitude(&pair[0]), magnitude(&pair[1]))
        }
        _ => math(Math::Abs, expr),
    }
}

fn math(math: Math, operand: &Expr) -> Expr {
    Expr::Call(Op::Math(math), vec![Expr::Call(Op::Cast(Type::Double), vec![operand.clone()])])
}

fn call(space: Space, operand: &Expr) -> Expr {
    Expr::Call(Op::Function(Function::Space(space)), vec![operand.clone()])
}
