//! Finds the ways in which an event pattern's state divides.

use throng_epl::{EventPattern, Expr, Op, PatternOp, PatternTerm};

use super::{DistanceJoin, Places, Spot, equalities};

/// Events with different values of this key never affect each other's matches. Atoms of one stream agree on it.
#[derive(Clone, Debug, PartialEq)]
pub struct PatternKey {
    /// For each atom, over its event as source 0.
    pub of_atoms: Vec<Expr>,
    /// Expressions over a match, as source 0, that equal the key.
    pub of_match: Vec<Expr>,
}

/// Any of them will do, and so will several together.
pub fn pattern_keys(pattern: &EventPattern) -> Vec<PatternKey> {
    let Some(head) = pattern.head() else { return Vec::new() };
    let of_first = |expr: &Expr| over_event(expr, pattern.atoms[0].tag?);
    let distinct: Option<Vec<_>> = match head {
        PatternOp::EveryDistinct { keys, .. } => Some(keys.iter().filter_map(of_first).collect()),
        _ => None,
    };
    let candidates: Vec<_> = match pattern.atoms.get(1) {
        Some(second) => equalities(&second.filter).into_iter().filter_map(|[_, other]| of_first(other)).collect(),
        None => distinct.clone().unwrap_or(vec![Expr::Event(0)]),
    };
    let mut keys = Vec::new();
    for candidate in candidates {
        if !candidate.is_volatile() && distinct.as_ref().is_none_or(|keys| candidate.follows_from(keys)) {
            keys.extend(follow(pattern, candidate).filter(|key| !keys.contains(key)));
        }
    }
    keys
}

/// The pattern must be `every first -> …`, with each later atom at a bounded distance from the first. Atoms of one stream
/// must agree on their position.
pub fn reach(pattern: &EventPattern) -> Option<Places> {
    pattern.head().filter(|head| **head == PatternOp::Every)?;
    let tag = own_tag(pattern, 0)?;
    let (mut spots, mut halo) = (Vec::new(), 0.0);
    for atom in &pattern.atoms[1..] {
        // The first event becomes a source of its own, apart from the other tags.
        let filter = atom.filter.rewrite(&|part| (*part == tag_of(1, tag)).then_some(Expr::Event(2)));
        let join = DistanceJoin::find(&filter, 2, 0).filter(|join| join.longest().is_finite())?;
        halo = join.longest().max(halo);
        let [first, own] = join.spots;
        if spots.is_empty() {
            spots.push(first);
        } else if position(&first) != position(&spots[0]) {
            return None;
        }
        spots.push(own);
    }
    spots.first()?;
    streams_agree(pattern, &spots.iter().map(position).collect::<Vec<_>>()).then_some(Places {
        spots: spots.iter().cloned().map(Some).collect(),
        halo,
        anchor: None,
    })
}

/// Follows equalities from a key of the first event to one of each later atom.
fn follow(pattern: &EventPattern, first: Expr) -> Option<PatternKey> {
    let mut of_atoms = vec![first];
    for (number, atom) in pattern.atoms.iter().enumerate().skip(1) {
        let equals_key = |other: &Expr| {
            let of_tag = |earlier: usize| over_event(other, own_tag(pattern, earlier)?);
            // A later tag may be null, and then only a plain field is sure to equal nothing.
            (0..number).any(|earlier| {
                of_tag(earlier).is_some_and(|key| key == of_atoms[earlier] && (earlier == 0 || is_field(&key)))
            })
        };
        let of_stream = pattern.atoms[..number].iter().position(|earlier| earlier.stream == atom.stream);
        let [own, _] = equalities(&atom.filter).into_iter().find(|[own, other]| {
            let agrees = of_stream.is_none_or(|earlier| of_atoms[earlier] == **own);
            own.sources() == 1 && !own.is_volatile() && agrees && equals_key(other)
        })?;
        of_atoms.push(own.clone());
    }
    let in_match = |atom: usize| Some(over_tag(&of_atoms[atom], own_tag(pattern, atom)?));
    let of_match = in_every_match(&pattern.root).into_iter().filter_map(in_match).collect();
    Some(PatternKey { of_atoms, of_match })
}

/// The atoms that give exactly one event to each match.
fn in_every_match(term: &PatternTerm) -> Vec<usize> {
    match term.op {
        PatternOp::Atom(atom) => vec![atom],
        PatternOp::Not | PatternOp::Or | PatternOp::Repeat { .. } => Vec::new(),
        _ => term.operands.iter().flat_map(in_every_match).collect(),
    }
}

/// An atom's tag, unless another atom sets it too.
fn own_tag(pattern: &EventPattern, atom: usize) -> Option<usize> {
    let tag = pattern.atoms[atom].tag;
    tag.filter(|_| pattern.atoms.iter().filter(|other| other.tag == tag).count() == 1)
}

/// If an expression over the tags reads nothing but one event of this tag, the same over that event as source 0.
fn over_event(expr: &Expr, tag: usize) -> Option<Expr> {
    let is_event = |part: &Expr| match part {
        Expr::Call(Op::Index, operands) => operands[0] == tag_of(1, tag) && matches!(operands[1], Expr::Const(_)),
        _ => *part == tag_of(1, tag),
    };
    let rewritten = expr.rewrite(&|part| is_event(part).then_some(Expr::Event(0)));
    (expr.sources() == 1 << 1 && rewritten.sources() == 1).then_some(rewritten)
}

/// An expression over an event, made one over a match whose tag holds it.
fn over_tag(expr: &Expr, tag: usize) -> Expr {
    expr.of_event(&tag_of(0, tag))
}

fn tag_of(source: usize, tag: usize) -> Expr {
    Expr::Field { source, field: tag }
}

fn is_field(expr: &Expr) -> bool {
    matches!(expr, Expr::Field { .. }) || matches!(expr, Expr::Call(Op::Member(_), of) if is_field(&of[0]))
}

fn position(spot: &Spot) -> [&Expr; 2] {
    [&spot.lat, &spot.lon]
}

fn streams_agree(pattern: &EventPattern, positions: &[[&Expr; 2]]) -> bool {
    let atoms = || pattern.atoms.iter().zip(positions);
    atoms().all(|(a, at_a)| atoms().all(|(b, at_b)| a.stream != b.stream || at_a == at_b))
}
