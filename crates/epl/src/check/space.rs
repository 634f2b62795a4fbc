//! What the functions of geometry take and give.

use throng_model::Type::Double;

use super::signature::Signature;
use crate::Op;

pub fn signatures() -> Vec<Signature> {
    vec![Signature::new("distance", &[Double, Double, Double, Double], Double, Op::Distance)]
}
