//! Lists the files of `config-repo/` for the binary to carry. A deployment's `data/` stays out.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config-repo").canonicalize()?;
    let mut listed = String::new();
    for part in ["throng.toml", "types", "networks", "functions"] {
        println!("cargo::rerun-if-changed={}", root.join(part).display());
        list(&root, part, &mut listed)?;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("cargo sets OUT_DIR"))?);
    fs::write(out.join("library.rs"), format!("&[{listed}]"))
}

fn list(root: &Path, relative: &str, listed: &mut String) -> io::Result<()> {
    let path = root.join(relative);
    if path.is_file() {
        *listed += &format!("({relative:?}, include_str!({path:?})),");
        return Ok(());
    }
    let mut names: Vec<_> = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    names.sort();
    let visible = names.iter().filter_map(|name| name.to_str()).filter(|name| !name.starts_with('.'));
    visible.into_iter().try_for_each(|name| list(root, &format!("{relative}/{name}"), listed))
}
