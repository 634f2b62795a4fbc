//! Puts the page together. The console's own modules go into it unchanged but for their imports, as `data:` URLs that an
//! import map names.

use std::fmt::Write as _;
use std::io::{self, Write};

/// `data` is JSON.
pub fn write(out: &mut impl Write, data: &[u8]) -> io::Result<()> {
    let (start, end) = PAGE.split_at(PAGE.rfind("</body>").unwrap_or(PAGE.len()));
    let imports: serde_json::Map<_, _> =
        MODULES.iter().map(|(name, source)| (format!("throng/{name}"), module_url(source).into())).collect();
    writeln!(out, "{start}<style>{STYLE}</style>")?;
    let import_map = serde_json::json!({ "imports": imports }).to_string();
    writeln!(out, r#"<script type="importmap">{import_map}</script>"#)?;
    // Only a `<` can end the element or change how it is read. In JSON it occurs only inside strings.
    let data = String::from_utf8_lossy(data).replace('<', r"\u003c");
    writeln!(out, r#"<script id="data" type="application/json">{data}</script>"#)?;
    writeln!(out, r#"<script type="module">import "throng/replay.js";</script>"#)?;
    out.write_all(end.as_bytes())
}

/// A module at a `data:` URL has no folder, so it cannot import by a relative path.
fn module_url(source: &str) -> String {
    let source = source.replace("from \"../../page/", "from \"throng/").replace("from \"./", "from \"throng/");
    source.bytes().fold("data:text/javascript;charset=utf-8,".to_owned(), |mut url, byte| {
        match byte {
            b' '..=b'~' if !b"%#?<".contains(&byte) => url.push(byte.into()),
            _ => _ = write!(url, "%{byte:02X}"),
        }
        url
    })
}

const PAGE: &str = include_str!("page.html");

const STYLE: &str =
    concat!(include_str!("../../page/base.css"), include_str!("../../page/map.css"), include_str!("replay.css"));

macro_rules! modules {
    ($($folder:literal: $($name:literal)*;)*) => {
        &[$($(($name, include_str!(concat!($folder, $name))),)*)*]
    };
}

const MODULES: &[(&str, &str)] = modules! {
    "./": "player.js" "recording.js" "replay.js" "result-list.js" "timeline.js";
    "../../page/": "areas.js" "camera.js" "crowd.js" "dom.js" "floor.js" "format.js" "gestures.js" "graticule.js" "legend.js" "map.js"
        "marks.js" "overlay.js" "pen.js" "places.js" "result-row.js" "shapes.js";
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_every_module_that_another_imports() {
        let lines = MODULES.iter().flat_map(|(_, source)| source.lines());
        let paths: Vec<_> = lines.filter_map(|line| line.strip_suffix(".js\";")?.rsplit_once('/')).collect();
        assert!(paths.len() > MODULES.len());
        for (_, wanted) in paths {
            assert!(MODULES.iter().any(|(name, _)| name.strip_suffix(".js") == Some(wanted)), "{wanted}");
        }
    }

    #[test]
    fn no_text_can_leave_its_element() {
        let (text, mut page) = ("</script><!--<script></SCRIPT \\<", Vec::new());
        write(&mut page, &serde_json::to_vec(text).unwrap()).unwrap();
        let page = String::from_utf8(page).unwrap();
        let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
        let (data, rest) = rest.split_once('<').unwrap();
        assert_eq!(serde_json::from_str::<String>(data).unwrap(), text);
        assert!(rest.starts_with("/script>") && page.starts_with("<!doctype html>"));
    }
}
