//! Well-known binary, in which Parquet files hold shapes.

use serde_json::{Value, json};

/// The shape as GeoJSON, without heights and measures. None if it is damaged, or of a kind that GeoJSON lacks.
pub(super) fn to_geojson(mut bytes: &[u8]) -> Option<Value> {
    shape(&mut bytes, 0)
}

/// Longitude and latitude, if the shape is a point that is not empty.
pub(super) fn point(mut bytes: &[u8]) -> Option<[f64; 2]> {
    let header = Header::read(&mut bytes).filter(|header| header.kind == 1)?;
    header.position(&mut bytes).filter(|position| position.iter().all(|degrees| degrees.is_finite()))
}

struct Header {
    is_little_endian: bool,
    kind: u32,
    /// The numbers in each position after the first two.
    extras: usize,
}

fn shape(bytes: &mut &[u8], depth: usize) -> Option<Value> {
    let header = Header::read(bytes).filter(|_| depth < MAX_DEPTH)?;
    let position = |bytes: &mut &[u8]| Some(json!(header.position(bytes)?));
    let line = |bytes: &mut &[u8]| header.list(bytes, position);
    let part = |bytes: &mut &[u8]| Some(shape(bytes, depth + 1)?.get_mut("coordinates")?.take());
    let (name, coordinates) = match header.kind {
        1 => ("Point", position(bytes)?),
        2 => ("LineString", line(bytes)?),
        3 => ("Polygon", header.list(bytes, line)?),
        4 => ("MultiPoint", header.list(bytes, part)?),
        5 => ("MultiLineString", header.list(bytes, part)?),
        6 => ("MultiPolygon", header.list(bytes, part)?),
        7 => {
            let parts = header.list(bytes, |bytes| shape(bytes, depth + 1))?;
            return Some(json!({"type": "GeometryCollection", "geometries": parts}));
        }
        _ => return None,
    };
    Some(json!({"type": name, "coordinates": coordinates}))
}

impl Header {
    /// ISO tells of heights and measures by thousands, and PostGIS by high bits.
    fn read(bytes: &mut &[u8]) -> Option<Header> {
        let mut header = Header { is_little_endian: *bytes.split_off_first()? == 1, kind: 0, extras: 0 };
        let code = u32::from_le_bytes(header.take(bytes)?);
        if code & HAS_SRID != 0 {
            header.take::<4>(bytes)?;
        }
        let iso = code & 0xffff;
        header.kind = iso % 1_000;
        header.extras = (iso / 1_000).div_ceil(2) as usize + (code >> 30).count_ones() as usize;
        Some(header)
    }

    fn position(&self, bytes: &mut &[u8]) -> Option<[f64; 2]> {
        let position = [self.take(bytes)?, self.take(bytes)?].map(f64::from_le_bytes);
        bytes.split_off(..8 * self.extras).map(|_| position)
    }

    /// Each item takes some bytes, so a count that lies soon fails.
    fn list(&self, bytes: &mut &[u8], item: impl Fn(&mut &[u8]) -> Option<Value>) -> Option<Value> {
        (0..u32::from_le_bytes(self.take(bytes)?)).map(|_| item(bytes)).collect()
    }

    /// The least significant first.
    fn take<const N: usize>(&self, bytes: &mut &[u8]) -> Option<[u8; N]> {
        let mut taken: [u8; N] = bytes.split_off(..N)?.try_into().ok()?;
        if !self.is_little_endian {
            taken.reverse();
        }
        Some(taken)
    }
}

const HAS_SRID: u32 = 1 << 29;

/// A collection of multiple polygons needs three.
const MAX_DEPTH: usize = 8;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_are_read_in_either_byte_order_and_with_heights() {
        let numbers = |to_bytes: fn(f64) -> [u8; 8]| [1.5, 2.5, 9.0].map(to_bytes).concat();
        let iso = [&[0, 0, 0, 3, 0xe9][..], &numbers(f64::to_be_bytes)].concat();
        let postgis = [&[1, 1, 0, 0, 0xa0, 0xe6, 0x10, 0, 0][..], &numbers(f64::to_le_bytes)].concat();
        assert_eq!([point(&iso), point(&postgis), point(&iso[..25])], [Some([1.5, 2.5]), Some([1.5, 2.5]), None]);
        let both = [&[1, 4, 0, 0, 0, 2, 0, 0, 0][..], &iso, &postgis].concat();
        assert_eq!(to_geojson(&both), Some(json!({"type": "MultiPoint", "coordinates": [[1.5, 2.5], [1.5, 2.5]]})));
        assert_eq!(to_geojson(&[1, 2, 0, 0, 0, 255, 255, 255, 255]), None);
    }
}
